"""Every kind of file that opens, with its exact text. A statistical guess would misread the short ones."""

import json
import os

import pytest

import stepscope as ss
from stepscope.adapters.langgraph.manifest import read_manifest
from stepscope.adapters.project_environment import set_project_variables, unset_project_variables
from stepscope.debug.agents.artifacts import text_of
from stepscope.design.yaml.textfile import decode

WESTERN = ["a", "{}", "é", "café", "a: °", "a: “q” – €5\n", "ÄÖÜß;ñ;½\n", "\x1b[31mé\x1b[0m", "%PDF-1.4 é", "a\x07\x08"]
OTHERS = ["a: 😀\n", "a: 日本語\n", "#一", "# " + "日本語のコメント" * 600, "# Привет\n", "#" * 250_000 + "é"]
# What a text says of its own encoding does not count.
CLAIMS = ["# coding: koi8-r\né", '<meta charset="koi8-r">é', '<?xml version="1.0" encoding="koi8-r"?>é', "+/v8 +AGE-"]
TEXTS = WESTERN + OTHERS + CLAIMS

MARK = "\ufeff"
MARKED = [(MARK, encoding) for encoding in ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")]
UNICODE = [("", "utf-8"), *MARKED, ("", "utf-16-le"), ("", "utf-16-be")]


@pytest.mark.parametrize(("mark", "encoding"), UNICODE)
def test_a_design_or_lesson_gives_its_text_and_is_saved_as_it_was(mark, encoding, tmp_path):
    for text in ["", *TEXTS]:
        file = decode((mark + text).encode(encoding), tmp_path)
        assert file.text == text
        if mark or text:
            assert file.encode(text + "ü😀") == (mark + text + "ü😀").encode(encoding)


@pytest.mark.parametrize(("mark", "encoding"), UNICODE)
def test_a_bad_character_in_a_design_is_refused_with_its_line(mark, encoding, tmp_path):
    data = f"{mark}a: é\r\nb: 😀\nc: \udc00\nd: 1".encode(encoding, "surrogatepass")
    with pytest.raises(ss.StepscopeError, match=f":3: This line is not {encoding.upper()} text"):
        decode(data, tmp_path)


@pytest.mark.parametrize(("text", "encoding"), [("é", "cp1252"), ("Привет", "cp1251"), ("日本語", "shift_jis")])
def test_a_file_in_a_code_page_is_refused_and_not_guessed_at(text, encoding, tmp_path):
    data = f'{{"graphs":\n{{"a": "{text}"}}}}'.encode(encoding)
    with pytest.raises(ss.StepscopeError, match=":2: This line is not UTF-8"):
        decode(data, tmp_path)
    (tmp_path / "langgraph.json").write_bytes(data)
    with pytest.raises(ss.StepscopeError, match="Save it as UTF-8"):
        read_manifest(tmp_path / "langgraph.json")


@pytest.mark.parametrize(("mark", "encoding"), [*UNICODE, ("", "utf-32-le"), ("", "utf-32-be")])
def test_a_langgraph_json_and_its_environment_give_their_text(mark, encoding, tmp_path):
    for word in ("a", "é", "😀", "日本語"):
        manifest = {"graphs": {word: "a.py:graph"}}
        (tmp_path / "langgraph.json").write_bytes((mark + json.dumps(manifest, ensure_ascii=False)).encode(encoding))
        (tmp_path / ".env").write_bytes(f"{mark}SHOP_WORD={word}".encode(encoding))
        assert read_manifest(tmp_path / "langgraph.json") == manifest
        set_project_variables(tmp_path / ".env", set())
        found = os.environ.get("SHOP_WORD")
        unset_project_variables()
        assert found == word


@pytest.mark.parametrize("media_type", ["text/plain", "application/json", "text/csv; charset=UTF-8"])
@pytest.mark.parametrize(("mark", "encoding"), [("", "utf-8"), *MARKED])
def test_an_artifact_in_unicode_gives_its_text(mark, encoding, media_type):
    for text in TEXTS:
        assert text_of((mark + text).encode(encoding), media_type) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-32"])
def test_an_empty_artifact_is_an_empty_text(encoding):
    assert text_of("".encode(encoding), "text/plain") == ""


@pytest.mark.parametrize("media_type", ["text/csv", "text/csv; charset=utf-8", "text/csv; charset=us-ascii"])
def test_an_artifact_of_a_text_type_may_be_in_the_western_code_page(media_type):
    for text in WESTERN + CLAIMS:
        assert text_of(text.encode("cp1252"), media_type) == text


@pytest.mark.parametrize(
    ("text", "encoding", "charset"),
    [
        ("é", "cp437", "cp437"),
        ("Ã©", "latin-1", '"ISO-8859-1"'),
        ("я", "koi8-r", "KOI8-R"),
        ("日本語", "shift_jis", "Shift_JIS"),
        ("日本語", "iso-2022-jp", "iso-2022-jp"),
        ("ab", "utf-16-le", "UTF-16LE"),
        ("é", "utf-16", "latin-1"),
        ("é", "utf-8", "us-ascii"),
        ("é", "utf-8-sig", "utf-8-sig"),
        ("é", "utf-8", "unheard-of"),
        ("“x” 👍", "utf-8", "windows-1252"),
        ("日本語のテキスト", "utf-8", "Shift_JIS"),
        ("café", "utf-7", "utf-7"),
    ],
)
def test_an_artifact_is_read_in_its_declared_charset_unless_that_cannot_be_right(text, encoding, charset):
    for kind in ("text/plain", "application/xml"):
        assert text_of(text.encode(encoding), f"{kind}; charset={charset}") == text


@pytest.mark.parametrize(
    ("data", "media_type"),
    [
        (b"\x89PNG\r\n\x1a\n", "application/octet-stream"),
        (b"\0\1\2\3", "application/octet-stream"),
        ("café".encode("cp1252"), "application/json"),
        (b"a\0b", "text/plain"),
        ("、日本語のテキストです。".encode("shift_jis"), "text/plain"),
    ],
)
def test_other_artifacts_are_not_text(data, media_type):
    assert text_of(data, media_type) is None
