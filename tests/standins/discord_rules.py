"""What Discord refuses in a request body, and what makes it ping or show a link preview."""

import re

SUPPRESS_EMBEDS, EPHEMERAL, LOADING, SILENT, LAYOUT = 1 << 2, 1 << 6, 1 << 7, 1 << 12, 1 << 15
ROW, BUTTON, STRING_SELECT, TEXT_INPUT, TEXT_DISPLAY, LABEL = 1, 2, 3, 4, 10, 18
SELECTS = {STRING_SELECT, 5, 6, 7, 8}
LINK_STYLE = 5
FILE_BYTES, REQUEST_BYTES = 10 * 1024 * 1024, 25 * 1024 * 1024


class Refusal(Exception):
    """An error response. `request` is filled in when it is recorded."""

    def __init__(self, status, code, reason):
        super().__init__(reason)
        self.status, self.code, self.reason, self.request = status, code, reason, ""

    def __repr__(self):
        return f"<{self.request}: {self.status}, code {self.code}, {self.reason}>"


def require(condition, problem):
    if not condition:
        raise Refusal(400, 50035, f"Invalid Form Body: {problem}")


def check_length(holder, key, least, most):
    value = holder.get(key)
    size = 0 if value is None else len(value)
    require(least <= size <= most, f"{key} has length {size}, outside {least} to {most}")


def walk(components):
    for component in components:
        yield component
        yield from walk(component.get("components", []))
        yield from walk([component[k] for k in ("component", "accessory") if component.get(k)])


def shown_text(content, components):
    return content or "\n".join(c["content"] for c in walk(components) if c["type"] == TEXT_DISPLAY)


def check_files(files):
    sizes = [len(data) for _, data in files]
    if max(sizes, default=0) > FILE_BYTES or sum(sizes) > REQUEST_BYTES:
        raise Refusal(413, 40005, "Request entity too large")


def check_message(message):
    """Check a message as it would be after the request, because an edit can also empty one."""
    check_length(vars(message), "content", 0, 2000)
    check_length(vars(message), "attachments", 0, 10)
    _check_embeds(message.embeds)
    _check_components(message.components)
    if message.flags & LAYOUT:
        require(not message.content and not message.embeds, "a layout has no content or embeds")
        require(len(list(walk(message.components))) <= 40, "more than 40 components")
        require(len(message.text) <= 4000, "more than 4000 characters in a layout")
    else:
        require(len(message.components) <= 5, "more than 5 action rows")
        require(all(c["type"] == ROW for c in message.components), "components must be in rows")
    for component in walk(message.components):
        require(component["type"] not in (TEXT_INPUT, LABEL), "inputs belong in modals")
    if not (message.content.strip() or message.embeds or message.components or message.files):
        raise Refusal(400, 50006, "Cannot send an empty message")


def _check_embeds(embeds):
    require(len(embeds) <= 10, "more than 10 embeds")
    total = 0
    for embed in embeds:
        check_length(embed, "fields", 0, 25)
        texts = [(embed, "title", 256), (embed, "description", 4096)]
        texts += [(embed.get("footer", {}), "text", 2048), (embed.get("author", {}), "name", 256)]
        for field in embed.get("fields", []):
            texts += [(field, "name", 256), (field, "value", 1024)]
        for holder, key, most in texts:
            check_length(holder, key, 0, most)
            total += len(holder.get(key) or "")
    require(total <= 6000, "more than 6000 characters in embeds")


def _check_components(components):
    ids = [c["custom_id"] for c in walk(components) if c.get("custom_id")]
    require(len(ids) == len(set(ids)), "a custom_id is used twice")
    for component in walk(components):
        kind = component["type"]
        if kind == ROW:
            only_buttons = all(c["type"] == BUTTON for c in component.get("components", []))
            check_length(component, "components", 1, 5 if only_buttons else 1)
        elif kind == BUTTON:
            is_link = component.get("style") == LINK_STYLE
            check_length(component, "label", 0 if component.get("emoji") else 1, 80)
            check_length(component, "url", *((1, 512) if is_link else (0, 0)))
            check_length(component, "custom_id", *((0, 0) if is_link else (1, 100)))
        elif kind in SELECTS:
            _check_select(component)
        elif kind == TEXT_INPUT:
            _check_text_input(component)
        elif kind == TEXT_DISPLAY:
            check_length(component, "content", 1, 4000)
        elif kind == LABEL:
            check_length(component, "label", 1, 45)
            check_length(component, "description", 0, 100)


def _check_select(select):
    check_length(select, "custom_id", 1, 100)
    check_length(select, "placeholder", 0, 150)
    if select["type"] == STRING_SELECT:
        check_length(select, "options", 1, 25)
        for option in select["options"]:
            check_length(option, "label", 1, 100)
            check_length(option, "value", 1, 100)
            check_length(option, "description", 0, 100)
        values = {option["value"] for option in select["options"]}
        require(len(values) == len(select["options"]), "an option value is used twice")


def _check_text_input(field):
    most = field.get("max_length") or 4000
    require(most <= 4000, "max_length is over 4000")
    check_length(field, "custom_id", 1, 100)
    check_length(field, "placeholder", 0, 100)
    check_length(field, "value", 0, most)


def check_modal(modal):
    check_length(modal, "custom_id", 1, 100)
    check_length(modal, "title", 1, 45)
    check_length(modal, "components", 1, 5)
    _check_components(modal["components"])
    for component in modal["components"]:
        require(component["type"] in (ROW, LABEL, TEXT_DISPLAY), "an input needs a row or label")
        for field in component.get("components", []):
            require(field["type"] == TEXT_INPUT, "a row in a modal holds only a text input")
            check_length(field, "label", 1, 45)


def check_commands(commands):
    require(len(commands) <= 100, "more than 100 commands")
    for command in commands:
        if command.get("type", 1) == 1:
            _check_definition(command)


def _check_definition(definition):
    name = definition.get("name", "")
    require(re.fullmatch(r"[-\w]{1,32}", name) and name == name.lower(), f"bad name {name!r}")
    check_length(definition, "description", 1, 100)
    check_length(definition, "options", 0, 25)
    require((definition.get("max_length") or 0) <= 6000, "max_length is over 6000")
    for option in definition.get("options") or []:
        _check_definition(option)


def check_allowed_mentions(allowed):
    for kind in ("users", "roles"):
        check_length(allowed, kind, 0, 100)
        both = allowed.get(kind) and kind in (allowed.get("parse") or [])
        require(not both, f"allowed_mentions both parses and lists {kind}")


def mentioned(text, kind):
    pattern = {"users": r"<@!?(\d+)>", "roles": r"<@&(\d+)>"}[kind]
    return list(dict.fromkeys(map(int, re.findall(pattern, text))))


def would_ping(text, allowed, from_interaction, is_reply):
    if allowed is None:
        parse = ["users"] if from_interaction else ["users", "roles", "everyone"]
        allowed = {"parse": parse, "replied_user": True}
    parse = allowed.get("parse") or []
    for kind in ("users", "roles"):
        listed = set(map(int, allowed.get(kind) or []))
        if any(kind in parse or target in listed for target in mentioned(text, kind)):
            return True
    if is_reply and allowed.get("replied_user"):
        return True
    return "everyone" in parse and ("@everyone" in text or "@here" in text)


def would_unfurl(message):
    # Links in code or angle brackets get no preview; [masked](links) do.
    prose = re.sub(r"```.*?```|`[^`]+`|<https?://[^\s>]+>", "", message.content, flags=re.DOTALL)
    return not message.flags & SUPPRESS_EMBEDS and bool(re.search(r"https?://\S", prose))
