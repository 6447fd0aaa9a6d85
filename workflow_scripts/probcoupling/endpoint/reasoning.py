"""A reply's final answer, without the reasoning that some servers leave in front of it."""

import re

_TAG = r"(?:\w+:)?(?:think|thinking|thought|reasoning|analysis)"
_MARK = re.compile(
    "|".join(
        [
            # gpt-oss writes to channels, of which `final` is the answer. A server that strips
            # special tokens leaves "analysis...assistantfinal...".
            r"(?P<final><\|channel\|>\s*final\b(?:[^<]*<\|constrain\|>[^<]*|\s*)<\|message\|>"
            r"|assistantfinal)",
            r"(?P<channel><\|channel\|>|\A(?-i:analysis(?=[A-Z])))",
            rf"(?P<closing></{_TAG}>|\[/think\]|◁/think▷|<channel\|>|<\|end_(?:of_thought|thinking)\|>)",
            rf"(?P<opening><{_TAG}>|\[think\]|◁think▷|<\|channel>"
            r"|<\|(?:begin_of_thought|start_thinking)\|>)",
        ]
    ),
    re.IGNORECASE,
)
_WRAPPER = re.compile(
    r"</?(?:answer|response)>|<\|(?:return|end|(?:begin|end)_of_(?:solution|box)"
    r"|(?:start|end)_response)\|>",
    re.IGNORECASE,
)


def final_answer(text: str) -> str:
    """What follows the last block of reasoning. It is empty if that block is never closed.

    A closing mark needs no opening one, because many chat templates write the opening themselves.
    Reasoning that has no marks at all cannot be told from an answer, and is returned with it.
    """
    marks = list(_MARK.finditer(text))
    if not marks:
        return _WRAPPER.sub("", text)
    last = marks[-1]
    if last.lastgroup in ("opening", "channel"):
        return ""
    return _WRAPPER.sub("", text[last.end() :]).lstrip()


def has_reasoning(text: str) -> bool:
    """Whether anything but marks and white space comes before the final answer."""
    marks = list(_MARK.finditer(text))
    if not marks:
        return False
    if marks[-1].lastgroup in ("opening", "channel"):
        return True
    return bool(_MARK.sub("", text[: marks[-1].end()]).strip().removeprefix("thought"))
