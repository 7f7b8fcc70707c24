"""The shapes of the tokens that services issue. It imports nothing of ours: the compiler and the gateway both read it.

Each pattern follows a fixed prefix, and takes its runs possessively or bounded, so the time is linear in the text.
"""

from typing import NamedTuple

# After a prefix that is also an ordinary word, the rest must not read as one.
_UNWORDY = r"(?=[\w-]{0,60}[A-Z0-9])(?=[\w-]{0,20}[A-Za-z0-9]{12})[\w-]{16,}"
_AWS = r"[A-Z0-9]{16}(?![A-Za-z0-9])"
_OPENAI = r"(?:(?:proj|svcacct|admin|None)-[\w-]{20,}+|[A-Za-z0-9]{20,}+)"
_WEBHOOK = r"\\*+/(?:services|workflows|triggers)(?:\\*+/\w{6,}+){3,4}"
# Tracking parameters have three dotted parts too, but neither JSON claims nor "alg", here in base64's three phases.
_JWT = (
    r"(?<![_-]eyJ)(?=[\w-]*+\.eyJ|[\w-]{0,200}?(?:hbGci|ImFsZy|YWxnI))"
    r"[\w-]{7,}+\.[\w-]*+\.[\w-]*+(?:\.[\w-]{8,}+\.[\w-]{8,}+)?"
)


class Shape(NamedTuple):
    prefix: str
    kind: str
    issued: str
    """The rest of a real token. Only this is taken out of a tool's result, where a false alarm would spoil it."""
    suspect: str = r"[\w-]{10,}"
    """What also counts in a config, where a false alarm only hides a value."""


SHAPES = (
    *(Shape(prefix, "AWS key", _AWS, _AWS) for prefix in ("AKIA", "ASIA")),
    *(Shape(f"gh{letter}_", "GitHub token", r"[A-Za-z0-9]{20,}+") for letter in "pousr"),
    Shape("github_pat_", "GitHub token", r"\w{22,}+"),
    Shape("glpat-", "GitLab token", r"[\w-]{20,}+"),
    Shape("sk-ant-", "Anthropic key", r"[\w-]{20,}+"),
    Shape("sk-or-", "OpenRouter key", r"v\d-[0-9a-f]{32,}+"),
    Shape("sk-", "OpenAI key", _OPENAI, rf"(?:proj|svcacct)-[\w-]{{10,}}|{_UNWORDY}"),
    Shape("xox", "Slack token", r"[abcdeprs]-[A-Za-z0-9-]{10,}+", r"[abeprs]-[\w-]{10,}"),
    Shape("xapp-", "Slack token", r"\d-[A-Za-z0-9-]{10,}+"),
    Shape("hooks.slack.com", "Slack webhook", _WEBHOOK, _WEBHOOK),
    Shape("AIza", "Google key", r"[\w-]{30,}+"),
    Shape("ya29.", "Google token", r"(?:[a-z]\.)?[\w-]{20,}+"),
    Shape("GOCSPX-", "Google secret", r"[\w-]{20,}+"),
    Shape("eyJ", "JWT", _JWT, r"[\w-]{5,}+\.[\w-]{5,}+\.[\w-]*"),
    *(Shape(p, "Stripe key", r"[A-Za-z0-9]{24,}+") for p in ("sk_live_", "sk_test_", "rk_live_", "rk_test_")),
    Shape("whsec_", "webhook secret", r"[A-Za-z0-9+/]{32,}+=*+"),
    Shape("pypi-AgE", "PyPI token", r"[\w-]{50,}+"),
    Shape("lin_api_", "Linear key", r"[A-Za-z0-9]{32,}+"),
    Shape("dop_v1_", "DigitalOcean token", r"[0-9a-f]{64,}+"),
    *(Shape(prefix, "Shopify token", r"[0-9a-fA-F]{32,}+") for prefix in ("shpat_", "shpss_")),
    *(Shape(prefix, "Sentry token", r"[\w+/=]{40,}+") for prefix in ("sntrys_", "sntryu_")),
    Shape("ATATT", "Atlassian token", r"[\w=-]{60,}+"),
    Shape("hf_", "Hugging Face token", r"[A-Za-z0-9]{34,}+", _UNWORDY),
    Shape("npm_", "npm token", r"[A-Za-z0-9]{36,}+", _UNWORDY),
    Shape("gsk_", "Groq key", r"[A-Za-z0-9]{40,}+", _UNWORDY),
    Shape("xai-", "xAI key", r"[A-Za-z0-9]{40,}+", _UNWORDY),
    Shape("pplx-", "Perplexity key", r"[A-Za-z0-9]{40,}+", _UNWORDY),
    Shape("tvly-", "Tavily key", r"(?:dev-|prod-)?[A-Za-z0-9]{30,}+", _UNWORDY),
    Shape("fc-", "Firecrawl key", r"[0-9a-f]{32}(?![\w-])", _UNWORDY),
    *(Shape(prefix, "Notion token", r"[A-Za-z0-9]{43,}+", _UNWORDY) for prefix in ("ntn_", "secret_")),
    Shape("sbp_", "Supabase token", r"[0-9a-f]{40,}+", _UNWORDY),
    Shape("figd_", "Figma token", r"[\w-]{38,}+", _UNWORDY),
    Shape("r8_", "Replicate token", r"[A-Za-z0-9]{37,}+", _UNWORDY),
    Shape("ctx7sk-", "Context7 key", r"[0-9a-f-]{36,}+", _UNWORDY),
)
