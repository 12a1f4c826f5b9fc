"""Google's Gemini, through its Chat Completions API."""

from hdsp_agent.llm.providers.base import Provider

PROVIDER = Provider(
    key_variables=("GEMINI_API_KEY",),
    url_variable="GEMINI_BASE_URL",
    url="https://generativelanguage.googleapis.com/v1beta/openai/",
    other_secrets=("GOOGLE_API_KEY",),
    needs_key=True,
    tiers={"planner": "gemini-3.8-flash", "executor": "gemini-3.8-flash", "light": "gemini-3.5-flash-lite"},
    price_list="google",
    window=1_000_000,
    supports_images=True,
)
