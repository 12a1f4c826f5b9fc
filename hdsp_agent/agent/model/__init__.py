"""What is sent to a model: phases, prompts, context, compaction, limits and the text protocol.

Imports `agent.playbooks`, and everything below `agent`.
"""
