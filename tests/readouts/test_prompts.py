"""Where the prefill stands, under chat templates in the style of each major family."""

import pytest
from transformers import AutoConfig, AutoTokenizer, ByT5Tokenizer

from probcoupling.errors import InputError
from probcoupling.models.tiny import tiny_model, tiny_tokenizer
from probcoupling.readouts.prompts import Prompt, Prompter
from probcoupling.readouts.reader import read_probes
from probcoupling.readouts.settings import Readout
from testbed.plain_readouts import next_token_probabilities
from tests.readouts import examples

FIRST = Prompt(("Why <think>?",), "Answer:")
SECOND = Prompt(("Why?", "Answer: A", "Sure?"), "Probability:")


def template(user, reply, end, started, last_reply=None):
    """What precedes the text of each role, what ends a turn, and the generation prompt."""
    return (
        "{% for m in messages %}"
        f"{{{{ {user!r} if m.role == 'user' else {last_reply or reply!r} if loop.last "
        f"else {reply!r} }}}}{{{{ m.content + {end!r} }}}}"
        f"{{% endfor %}}{{% if add_generation_prompt %}}{{{{ {started!r} }}}}{{% endif %}}"
    )


def chatml(started="", last_reply=""):
    reply = "<|im_start|>assistant\n"
    return template(
        "<|im_start|>user\n", reply, "<|im_end|>\n", reply + started, reply + last_reply
    )


EMPTY_THOUGHT = "<think>\n\n</think>\n\n"
LLAMA = "<|start_header_id|>{}<|end_header_id|>\n\n".format
STYLES = {
    "qwen2.5": (chatml(), "<|im_end|>\n<|im_start|>assistant\n"),
    "qwen3": (chatml(EMPTY_THOUGHT, EMPTY_THOUGHT), f"assistant\n{EMPTY_THOUGHT}"),
    "qwen3-thinking": (chatml("<think>\n", EMPTY_THOUGHT), f"assistant\n{EMPTY_THOUGHT}"),
    "r1": (
        template("<｜User｜>", "<｜Assistant｜>", "", "<｜Assistant｜><think>\n"),
        f"?<｜Assistant｜>{EMPTY_THOUGHT}",
    ),
    "deepseek-v3.1": (
        template("<｜User｜>", "<｜Assistant｜></think>", "", "<｜Assistant｜></think>"),
        "?<｜Assistant｜></think>",
    ),
    "glm": (
        template("<|user|>", "<|assistant|></think>", "", "<|assistant|><think>"),
        "?<|assistant|></think>",
    ),
    "gpt-oss": (
        template(
            "<|start|>user<|message|>",
            "<|start|>assistant<|channel|>final<|message|>",
            "<|end|>",
            "<|start|>assistant",
        ),
        "<|end|><|start|>assistant<|channel|>final<|message|>",
    ),
    "gemma3": (
        template("<start_of_turn>user\n", "<start_of_turn>model\n", "\n", "<start_of_turn>model\n"),
        "\n<start_of_turn>model\n",
    ),
    "gemma4": (
        template(
            "<|turn>user\n", "<|turn>model\n", "\n", "<|turn>model\n<|channel>thought\n<channel|>"
        ),
        "model\n<|channel>thought\n<channel|>",
    ),
    "llama3": (
        template(LLAMA("user"), LLAMA("assistant"), "<|eot_id|>", LLAMA("assistant")),
        "<|eot_id|>" + LLAMA("assistant"),
    ),
    "mistral": (template("[INST] ", " [/INST] ", "", " [/INST]"), "? [/INST] "),
    "magistral": (template("[INST]", "[/INST]", "", "[/INST][THINK]"), "?[/INST][THINK][/THINK]"),
    "phi": (
        template("<|user|>\n", "<|assistant|>\n", "<|end|>\n", "<|assistant|>\n"),
        "<|end|>\n<|assistant|>\n",
    ),
    "command": (
        template("<|USER|>", "<|CHATBOT|><|START_RESPONSE|>", "", "<|CHATBOT|>"),
        "?<|CHATBOT|><|START_RESPONSE|>",
    ),
    "always-open": (chatml("<think>\n", "<think>\n"), f"assistant\n{EMPTY_THOUGHT}"),
    "unmarked-reasoning": (chatml("My reasoning:\n"), "<|im_end|>\n<|im_start|>assistant\n"),
    "no-generation-prompt": (template("User: ", "Bot: ", "\n", ""), "?\nBot: "),
}


def render(source, *prompts):
    tokenizer = tiny_tokenizer("qwen2")
    tokenizer.chat_template = source
    return Prompter(tokenizer, AutoConfig.for_model("qwen2"), chat=True).render(prompts)


@pytest.mark.parametrize("style", STYLES)
def test_the_prefill_stands_where_a_replys_text_would(style):
    source, opening = STYLES[style]
    first, second = render(source, FIRST, SECOND)
    assert first.endswith(f"{opening}Answer:")
    assert second.endswith(f"{opening}Probability:")
    assert [second.count(turn) for turn in SECOND.turns] == [1, 1, 1]


def test_a_real_template_that_ends_at_the_reply_is_used_as_it_is():
    tokenizer = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    text = tokenizer.apply_chat_template(
        SECOND.messages(), tokenize=False, add_generation_prompt=True
    )
    prompter = Prompter(tokenizer, AutoConfig.for_model("llama"), chat=True)
    assert prompter.render([SECOND]) == [text + "Probability:"]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("{{ strftime_now('%d %B %Y') }}", "01 January 2026"),
        ('{% set today = strftime_now("%Y-%m-%d") %}{{ today }}', "2026-01-01"),
        (
            "{% if strftime_now is defined %}{{ strftime_now('%-d %b, %H:%M') }}{% endif %}",
            "1 Jan, 00:00",
        ),
    ],
)
def test_todays_date_never_reaches_a_prompt(source, expected):
    for style in ("qwen2.5", "gpt-oss"):
        (text,) = render(f"{source}|{STYLES[style][0]}", FIRST)
        assert text.partition("|")[0] == expected


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("{{ raise_exception('A system turn is needed') }}", "A system turn is needed"),
        ("{{ messages[0].content }}", "leaves out the model's reply"),
        ("{{ messages[-1].content if messages[-1].role != 'user' }}", "leaves out the user's text"),
        ("{% for m in messages %}", "fails on a plain conversation"),
    ],
)
def test_a_template_that_cannot_be_used_is_refused(source, message):
    with pytest.raises(InputError, match=message):
        render(source, FIRST)


def test_a_tokenizer_that_is_written_in_python_serves_too():
    model, tokenizer = tiny_model("qwen2"), ByT5Tokenizer()
    rows = read_probes(
        model, tokenizer, examples.probes(1), chat=False, readout=Readout(wordings=1)
    )
    ids = tokenizer(rows.prompt[0], add_special_tokens=False).input_ids
    plain = next_token_probabilities(model, ids)[-1, tokenizer.convert_tokens_to_ids("A")]
    assert rows.p_a[0] == pytest.approx(plain, rel=1e-3)
