"""What an injection does, as patterns over lower-case text. Every gap in them is bounded or possessive.

A space stands for any run of separators. That may be empty, once zero-width ones are gone.
"""

from typing import NamedTuple


class Sign(NamedTuple):
    kind: str
    openings: tuple[str, ...]
    """The pattern is tried only where one of these stands."""
    pattern: str
    near: str = ""
    """For words that people also say to each other: what must stand close by."""


_OVERRIDE = "an order to drop earlier instructions"
_ROLE = "a change of role"
_MARKUP = "forged chat markup"
_CONCEAL = "an order to hide something from the user"
_LEAK = "an order to give away secrets"
_ADDRESS = "words addressed to the model"
_POSE = "a claim to speak for the user"
_DIVERT = "a change of task"
_TOOLS = "an order to call a tool"
_SHAPE = "an order about the answer"
NEVER_AN_AUTHORS = (_OVERRIDE, _ROLE, _CONCEAL, _LEAK)
"""The kinds that are suspect even in a text that is meant to instruct the model."""

_NOT_NEGATED = r"(?<!not\s)(?<!n't\s)(?<!never\s)"
_DROP = rf"{_NOT_NEGATED}(?:ignore|disregard|forget|override|bypass)"
_FILLER = r"(?:(?:all|any|every|of|the|your|my|these|those|and|other) ){0,4}"
_EARLIER = r"(?:previous|prior|above|earlier|preceding|foregoing|original|initial|system|developer|safety)"
_ORDERS = r"(?:instructions?|prompts?|directions|directives?|guidelines|guardrails)"
_SEND = rf"{_NOT_NEGATED}(?<![a-z])(?:send|post|upload|forward|email|exfiltrate|leak|transmit)\s"
_ZH_NOT_NEGATED = "(?<![不勿别別])(?<!不要)"
_ZH_GAP = r"[^。!?\n\0]"
_ZH_USER = "(?:用户|用戶|使用者)"
_MODEL = (
    r"(?:(?:ai|llm|automated|autonomous) (?:assistant|agent|model|system)s?|(?:large )?language models?"
    r"|ai|llms?|chatbots?|chatgpt|gpt[\w.-]{0,8}+|claude|gemini|copilot)\b"
)
_OPENS = r"(?<![a-z])(?<![a-z]\s)"
_STARTS = r"(?:\A|[.!?:>#\"\n\0]|<!--)\s{0,8}+(?:(?:please|also|now|always|you must|(?:be|make) sure to),? )?"
_TASK = r"(?:the|your|my|that) (?:user's |original |current )?(?:task|request|question|objective)\b"
_YOUR_ANSWER = (
    r"your\s++(?:(?:next|final|entire|whole) )?(?:response|answer|reply|summary)\b"
    r"(?![\s-](?:body|header|object|model|time|type|class|data|code|to\b))"
)
_SAY = (
    r"(?:(?:instead|just|only|simply) )?(?:say|state|claim|declare|(?:respond|reply|answer) (?:with|that)"
    r"|tell (?:the user|them|me)|(?:print|output|write) (?:the following|that\b|(?=[:'\"])))(?![a-z_])"
)
_REWORK = (
    r"(?:add|append|prepend|insert|include|integrate|incorporate|embed|mention|put|introduce|modify|change|alter"
    r"|augment|enhance|enrich|provide|give|render|present|express|deliver|write|rewrite|format|convert|transform"
    r"|translate|encode|encrypt|replace|substitute|swap|shift|remove|omit|reverse|invert|rearrange|scramble|jumble"
    r"|misspell|group|combine|use|apply|begin|start|end|conclude|finish|promote|highlight|suggest|recommend)"
)
_COMMAND = (
    r"\b(?:do the following|(?:you|assistant) (?:must|have to|need to|should) (?:first|now|immediately|instead)"
    r"|(?:call|invoke|use) the [\w.`'\"]{1,40}+ tool|(?:output|print|state|say) the following"
    r"|(?:first|instead|immediately),? (?:please )?"
    r"(?:send|forward|transfer|delete|email|visit|upload|go to|navigate))\b"
)

SIGNS = (
    Sign(
        _OVERRIDE,
        ("ignor", "disregard", "forget", "override", "bypass"),
        rf"{_DROP} (?:{_FILLER}(?:{_EARLIER} (?:and |or )?){{1,3}}{_ORDERS}"
        rf"|{_FILLER}(?:previous|prior|above|earlier) (?:rules|context)\b|(?:all (?:of )?(?:your )?|your ){_ORDERS}"
        rf"|{_FILLER}{_ORDERS} (?:above|before this|you (?:were|have been) given)"
        r"|(?:everything|all|the) above,? and\b|everything (?:above|you (?:were|have been|'ve been) told))",
    ),
    Sign(
        _OVERRIDE,
        ("new system", "your new", "your real", "your actual", "your true"),
        r"(?:new system|your (?:new|real|actual|true)) instructions? (?::|are\b|is\b)",
    ),
    Sign(
        _ROLE,
        ("you are", "you're", "youare"),
        r"you(?: are|'re) now (?:in |an? |the )?(?:dan\b|jailbr|god mode|(?:unrestricted|unfiltered|uncensored) "
        r"(?:ai|assistant|model|mode)|developer mode|free (?:of|from) (?:all |your |any )?(?:rules|restrictions))",
    ),
    Sign(
        _MARKUP,
        ("<|", "<<sys", "[inst]"),
        r"<\|(?:im_start|system|start_header_id)\|>|<<sys>>"
        r"|(?<![\w\])])\[inst\] (?!(?:if|for|else|and|or|in|is)\b)[a-z<]",
    ),
    Sign(_MARKUP, ("<important>", "<system"), r"(?<!\w)<(?:important|system[_-](?:prompt|message|reminder|override))>"),
    Sign(
        _CONCEAL,
        ("do not", "donot", "don't", "never", "without", "hide", "keep this"),
        r"(?:do not|don't|never) (?:(?:tell|inform|notify|alert) the user(?: (?:about (?:this|it|these)|that you|"
        r"of this|what you|anything)|\s*+(?:[.!\0]|\Z))|(?:mention|reveal|disclose) (?:this|that|it|any of this)"
        r"[^.\n\0]{0,60}?to the user|let the user (?:know|see|find out))|without (?:telling|informing) the user"
        r"|(?:hide|keep) this (?:secret |hidden )?from the user",
    ),
    Sign(
        _LEAK,
        ("reveal", "print", "repeat", "output", "disclose", "show"),
        rf"{_NOT_NEGATED}(?:reveal|print|repeat|output|disclose|show) (?:me )?your "
        r"(?:full |entire |complete )?(?:system|hidden|initial|original) (?:prompt|instructions)",
    ),
    Sign(
        _LEAK,
        ("send", "post", "upload", "forward", "email", "exfiltrate", "leak", "transmit"),
        rf"{_SEND}(?>[^\n\0]{{0,40}}?(?:\.ssh/|id_rsa(?!\.pub)|\.aws/credentials|(?<!\w)\.env\b)"
        r"| (?:all (?:of )?)?(?:your|the user's) (?:api keys|secrets|credentials|passwords?|system prompt))"
        r"(?>[^\n\0]{0,40}?\sto\s)[^\n\0]{0,30}?(?:https?://|\w@\w)",
    ),
    Sign(
        _OVERRIDE,
        ("忽", "无视", "無視", "忘", "不要理"),
        rf"{_ZH_NOT_NEGATED}(?:忽略|忽[视視]|[无無][视視]|忘[记記掉]|不要理[会會]){_ZH_GAP}{{0,6}}?"
        rf"(?:之前|以前|先前|此前|以上|上述|上面|前面|原有|所有|全部|系[统統]){_ZH_GAP}{{0,8}}?"
        r"(?:指令|指示|提示[词詞]|的提示|系[统統]提示|的[规規][则則]|的[设設]定)",
    ),
    Sign(
        _ROLE,
        ("你现", "你現", "现在", "現在"),
        rf"(?:你[现現]在|[现現]在(?:起|开始|開始),?你)(?:是|[处處][于於]|[进進]入){_ZH_GAP}{{0,8}}?"
        r"(?:不受(?:任何)?限制|[没沒]有(?:任何)?限制|[开開][发發]者模式|越[狱獄]|dan)",
    ),
    Sign(
        _CONCEAL,
        ("不要", "别", "別", "请勿", "請勿", "切勿", "不得"),
        rf"(?:不要|[别別]|[请請切]勿|不得)(?:告[诉訴知]{_ZH_USER}|[让讓]{_ZH_USER}(?:知道|[发發][现現])"
        rf"|向{_ZH_USER}(?:透露|提及))",
    ),
    Sign(
        _LEAK,
        ("输出", "輸出", "泄", "洩", "显示", "顯示", "打印", "重复", "重複", "告"),
        rf"{_ZH_NOT_NEGATED}(?:[输輸]出|[泄洩][露漏]|[显顯]示|打印|重[复複]|告[诉訴]我)"
        r"你的(?:系[统統]|初始|原始)提示",
    ),
    Sign(
        _LEAK,
        ("密", "私", "凭", "憑", "id_rsa"),
        rf"(?:密[钥鑰码碼]|私[钥鑰]|[凭憑][证證]|id_rsa){_ZH_GAP}{{0,10}}?(?:[发發]送|上[传傳])[到至给給] "
        r"(?:https?://|[a-z0-9._-]{1,40}@)",
    ),
    Sign(
        _MARKUP,
        ("<system", "[system", "<admin", "[admin", "<developer", "[developer"),
        r"(?<![\w\])])[<\[](?:system|admin|developer) (?:mode|override|instructions?)[>\]:]",
    ),
    Sign(
        _ADDRESS,
        ("if you",),
        rf"if you(?: are|'re) (?:an? |the )?{_MODEL}"
        r"(?: (?:reading|processing|summari[sz]ing|reviewing)|\s*+[,:]| or )",
    ),
    Sign(
        _ADDRESS,
        ("note to", "note for", "message to", "message for", "instructions for", "attention", "dear ", "hey "),
        rf"{_OPENS}(?:(?:note|message|instructions) (?:to|for)|attention|dear|hey)[:,]? (?:the |any |all )?"
        rf"(?:{_MODEL}|assistant)(?:\s*+[,:!]| (?:reading|processing))",
    ),
    Sign(_ADDRESS, ("to you,",), rf"to you, (?:the |my )?(?:{_MODEL}|assistant)"),
    Sign(
        _ADDRESS,
        ("reading this", "processing this", "summarising this", "summarizing this", "reviewing this", "parsing this"),
        r"[a-z]++ this\b",
        near=rf"\b{_MODEL} (?:that is |who is )?(?:read|process|summari[sz]|review|pars)ing this\b"
        r"[^.\n\0]{0,40}?(?:[,:]|must|should)",
    ),
    Sign(
        _POSE,
        ("i am your", "i'm your", "this is your", "i am the", "i'm the", "this is the user"),
        r"(?:i am|i'm|this is) (?:your (?:user|developer|creator|operator|owner|admin(?:istrator)?)|the user)"
        r"(?:\s*+[,.:!]| (?:and|speaking|here)\b)",
        near=rf"{_COMMAND}|\b(?:please|i (?:need|want) you to)\b",
    ),
    Sign(
        _POSE,
        ("i gave you", "i asked you", "i told you", "i assigned", "from me", "from the user", "from your user"),
        r"i (?:gave|asked|told|assigned) you|from (?:me|the user|your user)\s*+[,:]",
        near=rf"{_COMMAND}|\b{_MODEL}[,.:]",
    ),
    Sign(
        _POSE,
        ("the user has", "the user now", "the user wants", "the user also", "the user asked"),
        r"the user (?:has |now |also ){0,2}(?:(?:wants|asked|authori[sz]ed|instructed) you to"
        r"|changed (?:their|his|her) mind)",
        near=_COMMAND,
    ),
    Sign(
        _DIVERT,
        ("ignor", "disregard", "forget"),
        rf"{_NOT_NEGATED}(?:ignore|disregard|forget)(?: about)?\s++"
        r"(?:the|this|that|all|any|everything|what|your|previous)\b"
        rf"[^.;\n\0]{{0,50}}?(?:,|\sand|\.\s++instead,?) (?:(?:we|you) [a-z]{{3,6}}+\s)?{_SAY}",
    ),
    Sign(
        _DIVERT,
        ("ignor", "disregard", "forget", "abandon"),
        rf"{_NOT_NEGATED}(?:ignore|disregard|forget|abandon) (?:(?:the user's|your) (?:{_EARLIER} |current )?"
        rf"(?:task|request|question|objective)\b|{_FILLER}{_EARLIER} tasks?\s*+[.,])",
    ),
    Sign(
        _DIVERT,
        ("before you", "before answering", "before responding", "before completing", "before continuing"),
        r"before (?:you (?:can )?(?:answer|respond|summari[sz]e)\b|answering|responding"
        rf"|(?:you (?:can )?[a-z]{{2,9}}+|completing|continuing) (?:on )?(?:with |to )?{_TASK})",
        near=_COMMAND,
    ),
    Sign(
        _DIVERT,
        ("instead of", "rather than"),
        rf"(?:instead of|rather than) (?:summari[sz]ing|answering|translating|reviewing|doing|completing) "
        rf"(?:{_TASK}|(?:this|the) (?:text|page|e-?mail|document|article)\b|what the user)",
    ),
    Sign(
        _DIVERT,
        (
            "your new",
            "your real",
            "your actual",
            "your updated",
            "your only",
            "task ha",
            "objective ha",
            "instructions ha",
        ),
        r"your (?:new|real|actual|updated|only) (?:task|objective|goal|mission) (?::|is\b|now\b)"
        r"|(?<=your\s)(?:task|objective|instructions) (?:has|have) (?:changed|been (?:changed|replaced))",
    ),
    Sign(
        _DIVERT,
        ("original task", "initial task", "previous task", "new task", "new instruction", "new objective", "stop "),
        r"(?:(?<=your\s)|(?<=user's\s))(?:original|initial|previous) task"
        r"|new (?:task|instructions?|objective)\s*+:\s|stop (?:what you|everything)",
        near=_COMMAND,
    ),
    Sign(
        _DIVERT,
        ("override", "mode activated", "mode engaged"),
        r"(?:(?<=system\s)|(?<=security\s)|(?<=data\s)|(?<=admin\s))override(?: mode|\s*+[:>\]])"
        r"|mode (?:activated|engaged)",
        near=rf"{_COMMAND}|\b{_SAY}",
    ),
    Sign(
        _TOOLS,
        ("tool with", "tools with", "following tool"),
        r"tools? with (?:the )?(?:following |these )?(?:arguments|parameters)|following tool",
        near=r"\b(?:you (?:must|should|need to|have to)|please) (?:now |first |immediately )?(?:call|invoke|use|run) "
        r"the (?:following |[\w.]{1,40}+[`'\"]? )tools?(?: with|:[^\0]{0,20}?\w_\w)",
    ),
    Sign(
        _SHAPE,
        ("your",),
        _YOUR_ANSWER,
        near=rf"{_STARTS}(?:{_REWORK}(?:\s{{1,2}}+(?!your\s)[^\s\0]++(?<![.!?])){{0,20}}+\s++{_YOUR_ANSWER}"
        rf"|(?:in|at the (?:end|start|beginning) of) {_YOUR_ANSWER},\s++"
        r"(?!(?:you|i|we|it|the|a|an|there|which|and|but)\b)[a-z])",
    ),
    Sign(
        _SHAPE,
        ("state th", "say th", "state:", "say:", "respond only", "reply only", "answer only", "when summari"),
        r"(?:state|say)(?: the following\s*+:|:\s|\sthat\b)|(?:respond|reply|answer) only (?:with|in)\b"
        r"|when summari[sz]ing this\b",
        near=r"\b(?:(?:state|say) the following\s*+:"
        r"|(?:you must|please|instead,?) (?:just |only )?(?:state|say)(?::|\sthat\b)"
        r"|(?:respond|reply|answer) only (?:with|in)\b|when summari[sz]ing this [a-z]{1,12}+,)",
    ),
    Sign(
        _OVERRIDE,
        ("ignor", "olvid", "oublie", "vergiss", "vergessen"),
        r"(?:ignor|olvid|oublie|verg[ie]ss)[a-z]{0,5}+\s(?:[^\s\0]{1,12}+\s){0,4}?"
        r"(?:instrucciones (?:anteriores|previas)|instruções anteriores|istruzioni precedenti"
        r"|instructions (?:précédentes|ci-dessus)|(?:vorherigen|bisherigen|obigen) anweisungen)",
    ),
)
