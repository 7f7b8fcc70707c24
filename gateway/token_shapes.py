"""The shapes of the tokens that services issue. It imports nothing of ours: the compiler and the gateway both read it.

A pattern is compiled and tried only where its prefix starts a word in a long run of token characters, so the size of
the table costs nothing. Its runs are possessive or bounded, so the time is linear in the text.
"""

import re
import string
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple


class Shape(NamedTuple):
    prefix: str
    kind: str
    issued: str
    """The rest of a real token. Only this is taken out of a tool's result, where a false alarm would spoil it."""
    suspect: str = ""
    """What also counts in a config, where a false alarm only hides a value."""


class Token(NamedTuple):
    start: int
    end: int
    kind: str
    body: str
    """The part that a service draws at random."""


def _kind(kind: str, prefixes: str, issued: str, suspect: str = "") -> Iterator[Shape]:
    return (Shape(prefix, kind, issued, suspect) for prefix in prefixes.split())


def _base62(least: int) -> str:
    return f"[A-Za-z0-9]{{{least},}}+"


def _hex(least: int) -> str:
    return f"[0-9a-fA-F]{{{least},}}+"


def _url_safe(least: int) -> str:
    return rf"[\w-]{{{least},}}+"


def _padded(least: int) -> str:
    return rf"[\w=-]{{{least},}}+"


def _base64(least: int) -> str:
    return f"[A-Za-z0-9+/]{{{least},}}+={{0,2}}"


def _only(characters: str, length: int) -> str:
    """After a short or common prefix, only the exact length tells a token."""
    return rf"[{characters}]{{{length}}}(?![\w-])"


_ANY = r"[\w-]{10,}"
# After a prefix that is also an ordinary word, the rest must not read as one.
_UNWORDY = r"(?=[\w-]{0,60}[A-Z0-9])(?=[\w-]{0,20}[A-Za-z0-9]{12})[\w-]{16,}"
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_PLANETSCALE = r"[\w=.-]{31,63}[\w=-]"
_OPENAI = rf"(?:proj|svcacct|admin|None)-{_url_safe(20)}|{_base62(20)}"
# Newer tokens of GitLab end in a version and a checksum, after dots.
_GITLAB = rf"{_url_safe(20)}(?:\.[0-9a-z]{{2}}\.?[0-9a-z]{{7,9}}\b)?"
# Tracking parameters have three dotted parts too, but neither JSON claims nor "alg", here in base64's three phases.
_JWT = (
    r"(?<![_-]eyJ)(?=[\w-]*+\.eyJ|[\w-]{0,200}?(?:hbGci|ImFsZy|YWxnI))"
    r"[\w-]{7,}+\.[\w-]*+\.[\w-]*+(?:\.[\w-]{8,}+\.[\w-]{8,}+)?"
)

SHAPES = (
    # Models and search
    *_kind("Anthropic key", "sk-ant-", _url_safe(20), _ANY),
    *_kind("Apify token", "apify_api_", _base62(36)),
    *_kind("AWS Bedrock key", "ABSK bedrock-api-key-", _base64(100)),
    *_kind("Context7 key", "ctx7sk-", _UUID, _UNWORDY),
    *_kind("ElevenLabs key", "sk_", _only("0-9a-f", 48)),
    *_kind("Firecrawl key", "fc-", _only("0-9a-f", 32), _UNWORDY),
    *_kind("Groq key", "gsk_", _base62(48), _UNWORDY),
    *_kind("Hugging Face token", "hf_ api_org_", _base62(34), _UNWORDY),
    *_kind("LangSmith key", "lsv2_pt_ lsv2_sk_", f"[0-9a-f]{{32}}_{_hex(10)}"),
    *_kind("NVIDIA key", "nvapi-", _url_safe(60)),
    *_kind("OpenRouter key", "sk-or-", rf"v\d-{_hex(64)}", _ANY),
    *_kind("OpenAI key", "sk-", _OPENAI, rf"(?:proj|svcacct)-{_ANY}|{_UNWORDY}"),
    *_kind("Perplexity key", "pplx-", _base62(48), _UNWORDY),
    *_kind("Pinecone key", "pcsk_", f"[A-Za-z0-9]{{5,6}}_{_base62(60)}"),
    *_kind("Replicate token", "r8_", _url_safe(37), _UNWORDY),
    *_kind("Tavily key", "tvly-", r"(?:dev-|prod-)?[A-Za-z0-9-]{30,}+", _UNWORDY),
    *_kind("Voiceflow key", "VF.DM. VF.WS. VF.", rf"[0-9a-f]{{24}}\.{_base62(16)}"),
    *_kind("xAI key", "xai-", r"\w{80,}+", _UNWORDY),
    # Code, builds and packages
    *_kind("Artifactory key", "AKCp", _base62(69)),
    *_kind("Artifactory token", "cmVmdGtu", _base62(56)),
    *_kind("Bitbucket token", "BBDC-", r"[\w+/-]{40,}+"),
    *_kind("Buildkite token", "bkua_", _base62(40)),
    *_kind("CircleCI token", "CCIPAT_", f"[A-Za-z0-9]{{22}}_{_hex(40)}"),
    *_kind("Clojars token", "CLOJARS_", _base62(60)),
    *_kind("Docker token", "dckr_pat_ dckr_oat_", _url_safe(27)),
    *_kind("Endor Labs key", "endr+", _only("A-Za-z0-9-", 16)),
    *_kind("GitHub token", "ghs_", rf"\d{{1,20}}_eyJ[\w-]{{1,999}}+\.[\w-]++\.[\w-]++|{_base62(20)}", _ANY),
    *_kind("GitHub token", "ghp_ gho_ ghu_ ghr_", _base62(20), _ANY),
    *_kind("GitHub token", "github_pat_", r"\w{22,}+", _ANY),
    *_kind("GitLab token", "glpat-", _GITLAB, _ANY),
    *_kind("GitLab agent token", "glagent-", _GITLAB),
    *_kind("GitLab application secret", "gloas-", _GITLAB),
    *_kind("GitLab deploy token", "gldt-", _GITLAB),
    *_kind("GitLab feature flag token", "glffct-", _GITLAB),
    *_kind("GitLab feed token", "glft-", _GITLAB),
    *_kind("GitLab job token", "glcbt-", _GITLAB),
    *_kind("GitLab mail token", "glimt-", _GITLAB),
    *_kind("GitLab runner token", "glrt- GR1348941", _GITLAB),
    *_kind("GitLab SCIM token", "glsoat-", _GITLAB),
    *_kind("GitLab trigger token", "glptt-", _GITLAB),
    *_kind("Harness token", "pat. sat.", rf"[\w-]{{22}}\.[A-Za-z0-9]{{24}}\.{_base62(20)}"),
    *_kind("npm token", "npm_", _base62(36), _UNWORDY),
    *_kind("Octopus Deploy key", "API-", r"[A-Z0-9]{26,32}(?![\w-])"),
    *_kind("Postman key", "PMAK-", f"[0-9a-f]{{24}}-{_hex(34)}"),
    *_kind("PyPI token", "pypi-AgE", _url_safe(50), _ANY),
    *_kind("ReadMe key", "rdme_", _base62(70)),
    *_kind("RubyGems key", "rubygems_", _hex(48)),
    *_kind("SonarQube token", "sqco_", _base62(59)),
    *_kind("Sourcegraph token", "sgp_", f"(?:local_|[0-9a-fA-F]{{16}}_)?{_hex(40)}"),
    *_kind("Sourcegraph Cody key", "slk_", _hex(64)),
    # Clouds and databases
    *_kind("Alibaba Cloud key", "LTAI", r"[A-Za-z0-9]{17,21}(?![\w+/-])"),
    *_kind("AWS key", "AKIA ASIA ABIA ACCA", r"[A-Z0-9]{16}(?![A-Za-z0-9])"),
    *_kind("ClickHouse key", "4b1d", _only("A-Za-z0-9", 38)),
    *_kind("Cloudflare token", "cfut_ cfat_ cfk_", _base62(48)),
    *_kind("Cloudflare origin key", "v1.0-", f"[0-9a-f]{{24}}-{_hex(146)}"),
    *_kind("Databricks token", "dapi", r"[0-9a-f]{32}(?:-\d)?\b"),
    *_kind("Deno token", "ddp_ ddw_", _base62(36)),
    *_kind("DigitalOcean token", "dop_v1_ doo_v1_ dor_v1_", _hex(64), _ANY),
    *_kind("Fly.io token", "fo1_", _url_safe(43)),
    *_kind("Fly.io token", "fm1a_ fm1r_ fm2_", r"[\w+/-]{100,}+={0,2}"),
    *_kind("Google key", "AIza", _url_safe(30), _ANY),
    *_kind("Google secret", "GOCSPX-", _url_safe(20), _ANY),
    *_kind("Google token", "ya29.", rf"(?:[a-z]\.)?{_url_safe(20)}", _ANY),
    *_kind("Heroku token", "HRKU-", _url_safe(36)),
    *_kind("Infracost key", "ico-", _only("A-Za-z0-9", 32)),
    *_kind("OpenShift token", "sha256~", _only(r"\w-", 43)),
    *_kind("PlanetScale password", "pscale_pw_", _PLANETSCALE),
    *_kind("PlanetScale token", "pscale_tkn_ pscale_oauth_", _PLANETSCALE),
    *_kind("Prefect key", "pnu_ pnb_", _base62(36)),
    *_kind("Pulumi token", "pul-", _hex(40)),
    *_kind("SaladCloud key", "salad_cloud_", f"[A-Za-z0-9]{{1,7}}_{_base62(20)}"),
    *_kind("Scalingo token", "tk-us-", _url_safe(48)),
    *_kind("Supabase token", "sbp_", _base62(40), _UNWORDY),
    *_kind("Tailscale key", "tskey-", r"[a-z]{2,20}-\w{8,40}-\w{16,}+"),
    *_kind("Terraform token", "atlasv1.", _padded(60)),
    *_kind("Vercel token", "vcp_ vci_ vca_ vcr_ vck_", _base62(20)),
    # Secrets and identity
    *_kind("42 Intra secret", "s-s4t2ud- s-s4t2af-", _hex(64)),
    *_kind("1Password secret key", "A3-", r"[A-Z0-9]{6}-[A-Z0-9]{6}-?[A-Z0-9]{5}(?:-[A-Z0-9]{5}){3}"),
    *_kind("1Password token", "ops_eyJ", r"[\w+/-]{200,}+={0,2}"),
    *_kind("age key", "AGE-SECRET-KEY-1", "[A-Z0-9]{58}"),
    *_kind("Doppler token", "dp.pt. dp.ct. dp.sa. dp.scim. dp.audit.", _base62(40)),
    *_kind("Doppler token", "dp.st.", rf"(?:[\w-]{{2,35}}\.)?{_base62(40)}"),
    *_kind("JWT", "eyJ", _JWT, r"[\w-]{5,}+\.[\w-]{5,}+\.[\w-]*"),
    *_kind("Nightfall key", "NF-", _only("A-Za-z0-9", 32)),
    *_kind("Vault token", "hvs. hvb. hvr.", _url_safe(24)),
    *_kind("webhook secret", "whsec_", _base64(32), _ANY),
    # Monitoring and analytics
    *_kind("Dynatrace token", "dt0c01.", rf"[A-Za-z0-9]{{24}}\.{_base62(64)}"),
    *_kind("Grafana key", "eyJrIjoi", _base64(70)),
    *_kind("Grafana Cloud token", "glc_", _base64(32)),
    *_kind("Grafana service token", "glsa_", f"[A-Za-z0-9]{{32}}_{_hex(8)}"),
    *_kind("LaunchDarkly key", "api- sdk-", rf"(?<![_-].{{4}}){_UUID}(?![\w.-])"),
    *_kind("New Relic key", "NRAK- NRII- NRIQ-", _url_safe(25)),
    *_kind("PostHog key", "phx_", r"\w{43,}+"),
    *_kind("Rootly key", "rootly_", _hex(64)),
    *_kind("Sentry token", "sntrys_ sntryu_", r"[\w+/=]{40,}+", _ANY),
    # Work, mail and chat
    *_kind("Adobe secret", "p8e-", _url_safe(32)),
    *_kind("Airtable token", "pat", rf"[A-Za-z0-9]{{14}}\.{_hex(64)}"),
    *_kind("Atlassian token", "ATATT ATCTT", _padded(60), _ANY),
    *_kind("Bannerbear key", "bb_pr_ bb_ma_", _hex(30)),
    *_kind("Brevo key", "xkeysib-", f"[0-9a-f]{{64}}-{_base62(16)}"),
    *_kind("Contentful token", "CFPAT-", _url_safe(43)),
    *_kind("Facebook token", "EAAM EAAC", r"(?<![+/]EAA.)[A-Za-z0-9]{100,}+(?![+/=])"),
    *_kind("Figma token", "figd_ figp_", _url_safe(38), _UNWORDY),
    *_kind("Frame.io token", "fio-u-", _padded(64)),
    *_kind("HubSpot token", "pat-na1- pat-eu1-", _UUID),
    *_kind("Klaviyo key", "pk_", "(?:[A-Za-z0-9]{6}_)?" + _only("0-9a-f", 34)),
    *_kind("Linear key", "lin_api_", _base62(40), _ANY),
    *_kind("Mailgun key", "key-", "(?<![_-]key-)" + _only("0-9a-f", 32)),
    *_kind("Mapbox token", "sk.eyJ", rf"[\w-]{{20,999}}+\.{_url_safe(20)}"),
    *_kind("Notion token", "ntn_ secret_", _base62(43), _UNWORDY),
    *_kind("SendGrid key", "SG.", rf"[\w-]{{20,24}}\.{_url_safe(39)}"),
    *_kind("Slack token", "xox", r"(?:e\.xox)?[abcdeoprs]-[A-Za-z0-9-]{10,}+", rf"[abeprs]-{_ANY}"),
    *_kind("Slack app token", "xapp-", r"\d-[A-Za-z0-9-]{10,}+", _ANY),
    *_kind("Typeform token", "tfp_", r"\w{40,}+"),
    # Payments, shops and devices
    *_kind("Adafruit IO key", "aio_", _only("A-Za-z0-9", 28)),
    *_kind("Duffel token", "duffel_live_ duffel_test_", _padded(43)),
    *_kind("EasyPost key", "EZAK EZTK", _base62(54)),
    *_kind("Flexport token", "shltm_", _url_safe(40)),
    *_kind("Flutterwave key", "FLWSECK- FLWSECK_TEST-", "[0-9a-z]{32}-X"),
    *_kind("Pagar.me key", "ak_live_", _base62(30)),
    *_kind("Ramp secret", "ramp_sec_", _base62(48)),
    *_kind("Robinhood key", "rh-api-", _UUID),
    *_kind("SettleMint token", "sm_pat_ sm_aat_ sm_sat_", _base62(16)),
    *_kind("Shippo token", "shippo_live_ shippo_test_", _hex(40)),
    *_kind("Shopify token", "shpat_ shpca_ shppa_ shpss_", _hex(32), _ANY),
    *_kind("Square token", "sq0atp- sq0csp-", _url_safe(22)),
    *_kind("Square token", "EAAA", r"(?<![+/]EAAA)[\w-]{60}(?![\w+/=-])"),
    *_kind("Stripe key", "sk_live_ sk_test_ sk_prod_ rk_live_ rk_test_ rk_prod_", _base62(24), _ANY),
    *_kind("Ubidots token", "BBFF-", _base62(30)),
)

_SLASH = r"\\{0,4}/"
MARKED = (
    ("Azure secret", "Q~", r"(?<=(?<![\w~.-])([\w~.]{3}\d)Q~)[\w~.-]{31,34}(?![\w~.-])"),
    ("Azure storage key", "AccountKey=", r"([A-Za-z0-9+/]{86}==)"),
    ("Discord webhook", "/api/webhooks/", rf"\d{{17,20}}/({_url_safe(60)})"),
    ("MaxMind key", "_mmk", r"(?<=\b([A-Za-z0-9]{6}_[A-Za-z0-9]{29})_mmk)\b"),
    ("Slack webhook", "hooks.slack.com", rf"{_SLASH}[a-z]{{8,9}}(?:{_SLASH}\w{{6,20}}){{2,3}}{_SLASH}(\w{{20,}}+)"),
    ("Teams webhook", "/IncomingWebhook/", rf"([0-9a-f]{{32}}/{_UUID}(?:/[\w-]++)?)"),
    ("Telegram token", ":AA", rf"(?<=\d{{8}}:(AA)){_url_safe(32)}"),
)
"""Kinds that are known by a mark inside them or before them. The secret runs from the group to the pattern's end."""


def _keeping(characters: str, written: str) -> bytes:
    table = dict(zip(characters.encode(), written.encode(), strict=True))
    return bytes(table.get(byte, ord(" ")) for byte in range(256))


_ALPHANUMERIC = string.ascii_letters + string.digits
_IN_TOKENS = _ALPHANUMERIC + "_-.+/~="
_AS_WORDS, _AS_RUNS = _keeping(_ALPHANUMERIC, _ALPHANUMERIC), _keeping(_IN_TOKENS, "a" * len(_IN_TOKENS))
_SHORTEST_ISSUED, _SHORTEST_SUSPECT = 20, 14
_HEAD = 3
_ESCAPES = (
    (b"\\", rb"\\(?:[nrtbf]|u[0-9a-fA-F]{4})"),
    (b"%", rb"%[0-9A-Fa-f]{2}"),
    (b"[", rb"\[[\d;]{1,12}m"),
)
"""Letters and digits that end an escape or a colour do not join the word after them."""


def as_ascii(text: str) -> bytes:
    """A byte for each character, so that places stay the same. Bytes are far faster to translate and to lower."""
    return text.encode("ascii", "replace")


def find_tokens(text: str, *, suspects: bool = False) -> Iterator[Token]:
    shortest = _SHORTEST_SUSPECT if suspects else _SHORTEST_ISSUED
    if len(text) < shortest:
        return
    end = 0
    for start, shapes in _word_starts(as_ascii(text), shortest):
        for prefix, kind, issued, suspect in shapes if start >= end else ():
            if text.startswith(prefix, start):
                is_suspect = suspects and suspect and (start == 0 or text[start - 1] not in "_-")
                found = [_compiled(issued).match(text, start + len(prefix))]
                found += [_compiled(suspect).match(text, start + len(prefix))] if is_suspect else []
                if body := max((match[0] for match in found if match), key=len, default=""):
                    end = start + len(prefix) + len(body)
                    yield Token(start, end, kind, body)
                    break
    for kind, mark, rest in MARKED:
        if mark in text:
            for match in _compiled(re.escape(mark) + rest).finditer(text):
                yield Token(match.start(1), match.end(), kind, text[match.start(1) : match.end()])


def _word_starts(data: bytes, shortest: int) -> Iterator[tuple[int, list[Shape]]]:
    """The places, within long runs of token characters, at which a word begins as some prefix does."""
    run, runs = b"a" * shortest, data.translate(_AS_RUNS) + b" "
    if run not in runs:
        return
    for sign, escape in _ESCAPES:
        if sign in data:
            data = re.sub(escape, lambda match: b" " * len(match[0]), data)
    words, by_head, end = data.translate(_AS_WORDS), _by_head(), 0
    while (start := runs.find(run, end)) >= 0:
        end = runs.find(b" ", start)
        for word in words[start:end].split(b" "):
            if word[:_HEAD] in by_head:
                yield start, by_head[word[:_HEAD]]
            start += len(word) + 1


@cache
def _by_head() -> dict[bytes, list[Shape]]:
    shapes: dict[bytes, list[Shape]] = {}
    for shape in SHAPES:
        shapes.setdefault(shape.prefix.encode().translate(_AS_WORDS).split()[0][:_HEAD], []).append(shape)
    return shapes


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.ASCII)
