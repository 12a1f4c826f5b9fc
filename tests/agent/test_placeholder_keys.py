from tests.support.agent import cell, done, last_words


async def test_a_placeholder_key_is_left_in_text_and_a_real_key_is_not(agent, model, monkeypatch):
    real = "b7c1-unusual-shape-90ad"
    model.key = "anything"
    monkeypatch.setenv("HDSP_AGENT_API_KEY", model.key)
    monkeypatch.setenv("GEMINI_API_KEY", real)
    await agent.user_runs(f"note = {real!r}")
    model.script(cell("print('anything goes', note)"), done("Ask me anything."))
    result = await agent.ask("Print anything", mode="fast")
    assert (result.status, result.summary) == ("completed", "Ask me anything.")
    assert agent.sources == ["print('anything goes', note)"]
    assert "Print anything" in str(model.requests[0])
    assert "anything goes [MASKED_SECRET]" in last_words(model.requests[1])
    assert real not in f"{model.requests} {agent.notebook}"
