"""Language models behind one `Model` protocol, with retries and costs.

Imports only `protocol`. Each SDK is imported when it is first used.
"""
