"""Chat templates: a conversation in, the model's prompt out."""

import warnings
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from tokmill.chat.inputs import Message, plain, plain_messages
from tokmill.chat.sandbox import ChatTemplate, Span, compile_template
from tokmill.chat.sanitizing import sanitizer_for
from tokmill.chat.tools import tool_schema

if TYPE_CHECKING:
    from tokmill.tokenizer import Tokenizer

REASONING_FIELDS = ("reasoning_content", "thinking", "reasoning")
# Marks where the final message ends. Its space shows whether the template trims messages.
_CONTINUE_HERE = "CONTINUE_FINAL_MESSAGE_TAG "


def get_chat_template(
    tokenizer: "Tokenizer", chat_template: str | None = None, tools: Iterable[Any] | None = None
) -> str:
    """The template given or named, else "tool_use" where there are tools, else the default."""
    own = tokenizer.chat_template
    if not isinstance(own, dict):
        if chat_template is not None:
            return chat_template
        if own is None:
            raise ValueError(
                "This tokenizer has no chat template. Pass `chat_template`, or set `tokenizer.chat_template`."
            )
        return own
    if chat_template is not None:
        return own.get(chat_template, chat_template)
    name = "tool_use" if tools is not None and "tool_use" in own else "default"
    if name not in own:
        raise ValueError(
            f"This tokenizer has no default chat template. Pass one of {sorted(own)} as `chat_template`."
        )
    return own[name]


def apply_chat_template(
    tokenizer: "Tokenizer",
    conversation: Any,
    tools: Iterable[Any] | None = None,
    documents: Sequence[dict[str, Any]] | None = None,
    chat_template: str | None = None,
    add_generation_prompt: bool = False,
    continue_final_message: bool | str = False,
    tokenize: bool = True,
    sanitize_control_tokens: bool | None = None,
    padding: Any = False,
    truncation: Any = False,
    max_length: int | None = None,
    return_tensors: Any = None,
    return_dict: bool = True,
    return_assistant_tokens_mask: bool = False,
    tokenizer_kwargs: dict[str, Any] | None = None,
    **variables: Any,
) -> Any:
    """Renders one conversation or a list of them, and tokenizes the result. docs/chat.md has the options."""
    with_masks = return_assistant_tokens_mask
    if with_masks and not (tokenize and return_dict):
        raise ValueError("`return_assistant_tokens_mask=True` needs `tokenize=True` and `return_dict=True`.")
    if continue_final_message and (add_generation_prompt or with_masks):
        other = "add_generation_prompt" if add_generation_prompt else "return_assistant_tokens_mask"
        raise ValueError(f"`continue_final_message` cannot be combined with `{other}`. Drop one of them.")
    can_sanitize = tokenize and not with_masks
    if sanitize_control_tokens is None:
        sanitize_control_tokens = can_sanitize and getattr(tokenizer, "sanitize_control_tokens", False)
    elif sanitize_control_tokens and not can_sanitize:
        raise ValueError(
            "`sanitize_control_tokens=True` needs `tokenize=True` and no `return_assistant_tokens_mask`."
        )

    template = compile_template(get_chat_template(tokenizer, chat_template, tools))
    is_batch = _is_batch(conversation)
    chats = [plain_messages(chat) for chat in (conversation if is_batch else [conversation])]
    if documents is not None and not all(isinstance(document, dict) for document in documents):
        raise TypeError("`documents` must be a list of dicts, each usually with a 'title' and a 'text'.")
    variables = plain({**variables, "documents": documents})
    if tools is not None:
        tools = [tool if callable(tool) else plain(tool) for tool in tools]
    if sanitize_control_tokens:
        sanitizer = sanitizer_for(tokenizer, template)
        chats, tools, variables = sanitizer.mark([chats, tools, variables])
    variables = {
        **tokenizer.special_tokens_map,
        **variables,
        "tools": None if tools is None else [tool_schema(tool) for tool in tools],
        "add_generation_prompt": add_generation_prompt,
    }
    for chat in chats:
        _share_reasoning(chat)

    options = {"padding": padding, "truncation": truncation, "max_length": max_length}
    options |= {"return_tensors": return_tensors, "add_special_tokens": False, **(tokenizer_kwargs or {})}
    if with_masks:
        if not template.marks_generations:
            warnings.warn(
                "The chat template has no {% generation %} block, so every mask is zero.", stacklevel=3
            )
        texts, spans = zip(*(template.render_with_spans(chat, variables) for chat in chats), strict=True)
        return _encode_with_masks(tokenizer, list(texts) if is_batch else texts[0], spans, options)
    if continue_final_message:
        field = continue_final_message if isinstance(continue_final_message, str) else "content"
        prompts = [_render_unfinished(template, chat, variables, field) for chat in chats]
    else:
        prompts = [template.render(chat, variables) for chat in chats]
    prompt = prompts if is_batch else prompts[0]
    if not tokenize:
        return prompt
    result = (
        sanitizer.encode(tokenizer, prompt, **options)
        if sanitize_control_tokens
        else tokenizer(prompt, **options)
    )
    return result if return_dict else result["input_ids"]


def _is_batch(conversation: Any) -> bool:
    if not isinstance(conversation, list | tuple):
        return False
    if not conversation:
        raise ValueError("The conversation is empty. Give at least one message.")
    return isinstance(conversation[0], list | tuple) or hasattr(conversation[0], "messages")


def _share_reasoning(chat: list[Message]) -> None:
    """Templates disagree on what a message's reasoning is called, so it is offered under both usual names."""
    for index, message in enumerate(chat):
        for field in REASONING_FIELDS:
            if field in message:
                chat[index] = {"thinking": message[field], **message, "reasoning_content": message[field]}
                break


def _render_unfinished(
    template: ChatTemplate, chat: list[Message], variables: dict[str, Any], field: str
) -> str:
    """Renders up to the end of the final message's `field`, leaving off whatever closes the turn."""
    if not chat or field not in chat[-1]:
        raise ValueError(f"`continue_final_message` needs a final message with a {field!r} to continue.")
    message = chat[-1]
    value = message[field]
    names = (
        [name for name in REASONING_FIELDS if message.get(name) == value]
        if field in REASONING_FIELDS
        else [field]
    )
    if not any(name in template.source for name in names):
        raise ValueError(
            f"`continue_final_message` cannot continue {field!r}: the chat template never uses it."
        )
    if isinstance(value, list | tuple):
        blocks = [block for block in value if isinstance(block, dict) and "text" in block]
        if not blocks:
            raise ValueError("`continue_final_message` found no text to continue in the final message.")
        message, names, value = blocks[-1], ["text"], blocks[-1]["text"]
    message.update(dict.fromkeys(names, value + _CONTINUE_HERE))
    text = template.render(chat, variables)
    before, found, after = text.rpartition(_CONTINUE_HERE.strip())
    if not found or value.strip() not in text:
        raise ValueError(
            "`continue_final_message` cannot work: the chat template drops or alters the final message."
        )
    return before if after.startswith(" ") else before.rstrip()


def _encode_with_masks(
    tokenizer: "Tokenizer", prompt: str | list[str], spans: Sequence[list[Span]], options: dict[str, Any]
) -> Any:
    with_offsets: dict[str, Any] = options | {"return_offsets_mapping": True}
    result = tokenizer(prompt, **with_offsets)
    offsets = (
        result["offset_mapping"] if options.get("return_offsets_mapping") else result.pop("offset_mapping")
    )
    if options["return_tensors"]:
        offsets = offsets.tolist()
    elif isinstance(prompt, str) and "overflow_to_sample_mapping" not in result:
        result["assistant_masks"] = _mask(offsets, spans[0])
        return result
    samples = result.get("overflow_to_sample_mapping", range(len(offsets)))
    result["assistant_masks"] = [
        _mask(row, spans[sample]) for row, sample in zip(offsets, samples, strict=True)
    ]
    return result.convert_to_tensors(options["return_tensors"])


def _mask(offsets: list[Span], spans: list[Span]) -> list[int]:
    """One for each token that reaches into a span. Both lists are in text order."""
    mask = [0] * len(offsets)
    index = 0
    for span_start, span_end in spans:
        while index < len(offsets) and offsets[index][0] < span_end:
            if offsets[index][1] > span_start:
                mask[index] = 1
            index += 1
    return mask
