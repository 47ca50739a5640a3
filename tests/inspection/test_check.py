"""`tokmill check` finds each flaw and nothing else, says the truth about transformers, and fixes safely."""

import json
from collections import Counter

import pytest
import transformers
from flawed_folders import DIFFERS_5, FAILS_5, FILE, FLAWS, build, edit, put, start

import tokmill
from tokmill import cli
from tokmill.inspection.subject import Subject


@pytest.fixture
def check(capsys):
    def check(*arguments):
        status = cli.run(["check", *map(str, arguments), "--json"])
        report = json.loads(capsys.readouterr().out)
        assert status == bool(report["faults"])
        return report

    return check


def found(report):
    return Counter(f"{finding['level']} {finding['code']}" for finding in report["findings"])


def ids_of(tokenizer, texts):
    return [tokenizer.encode(text) for text in texts]


@pytest.mark.parametrize("name", ["byt5", "codet5", "generic", "mt5", "t5"])
def test_of_the_reference_folders_only_t5_and_mt5_have_a_fault(name, locate, check):
    report = check(locate(name))
    faults = [finding["code"] for finding in report["findings"] if finding["level"] == "fault"]
    assert faults == ["transformers-4-fails"] * (name in ("t5", "mt5"))
    assert report["findings"]
    assert all(finding["consequence"] and finding["cure"] for finding in report["findings"])


@pytest.mark.parametrize("name", FLAWS)
def test_a_flaw_adds_its_findings_and_the_fix_keeps_the_ids(name, locate, check, tmp_path):
    before = found(check(start(FLAWS[name].base, locate, tmp_path / "base")))
    folder, clean = build(name, locate, tmp_path / "flawed"), tmp_path / "clean"
    report = check(folder, "--fix", clean)
    assert found(report) - before == Counter(FLAWS[name].adds)

    # What is left would take other ids to cure.
    left = {finding["code"] for finding in report["fixed"]["findings"] if finding["level"] == "fault"}
    assert left <= {
        "template-ids",
        "shared-ids",
        "length-limit",
        "sentinels-missing",
        "sentinels-misnumbered",
    }
    assert not found(report["fixed"]).keys() & {"remark inert-keys", "remark stale-paths"}
    subject = Subject(str(folder))
    texts = [*subject.probes[:24], *subject.probes[-2:], "a <extra_id_0>."]
    expected = ids_of(subject.tokenizer, texts)
    assert ids_of(tokmill.AutoTokenizer.from_pretrained(clean), texts) == expected
    assert ids_of(transformers.AutoTokenizer.from_pretrained(clean), texts) == expected

    if FAILS_5 in found(report):
        with pytest.raises(TypeError):
            transformers.AutoTokenizer.from_pretrained(folder)
    else:
        actual = ids_of(transformers.AutoTokenizer.from_pretrained(folder), texts)
        assert (actual != expected) == (DIFFERS_5 in found(report))


@pytest.mark.parametrize(
    ("name", "faults"),
    [
        ("google-bert/bert-base-uncased", []),
        ("google-t5/t5-small", []),
        ("google/flan-t5-small", ["transformers-4-differs"]),
        ("HuggingFaceTB/SmolLM2-135M-Instruct", ["transformers-5-differs"]),
    ],
)
def test_published_models(name, faults, check):
    assert [finding["code"] for finding in check(name)["findings"] if finding["level"] == "fault"] == faults


def write_corpus(folder, *texts):
    path = folder / "corpus.jsonl"
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    return path


def test_a_corpus_shows_what_is_unknown_and_what_is_normalized(locate, check, tmp_path):
    corpus = write_corpus(tmp_path, "a 🦙🦙 b", "one\ntwo", "plain", "", "a <unk>", "word " * 200 + "end")
    report = check(start("t5", locate, tmp_path / "t5"), "-i", corpus)
    assert report["corpus"]["unknown"] == {"documents": 1, "characters": {"🦙": 2}}
    assert report["corpus"]["changed"]["characters"]["\n"] == 1
    assert (report["corpus"]["documents"], report["corpus"]["long_documents"]) == (6, 1)
    assert found(report).keys() >= {"fault text-lost", "remark text-changed", "remark text-too-long"}


def test_a_byte_level_tokenizer_loses_nothing(locate, check, tmp_path):
    report = check(locate("generic"), "-i", write_corpus(tmp_path, "a 🦙\n\t<unk>", "\x00"))
    assert report["corpus"]["unknown"]["documents"] == report["corpus"]["changed"]["documents"] == 0


def test_characters_that_get_no_token_at_all_are_lost(locate, check, tmp_path):
    folder = start("generic", locate, tmp_path / "generic")
    edit(FILE, lambda file: file["model"]["vocab"].update(spare=file["model"]["vocab"].pop("~")))(folder)
    report = check(folder, "-i", write_corpus(tmp_path, "a~b"))
    assert report["corpus"]["unknown"]["characters"] == {"~": 1}


def test_fix_replaces_nothing(locate, tmp_path, capsys):
    folder = start("t5", locate, tmp_path / "t5")
    files = {path: path.read_bytes() for path in folder.iterdir()}
    assert cli.run(["check", str(folder), "--fix", str(folder)]) == 1
    assert "not an empty folder" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in folder.iterdir()} == files


def test_fix_fills_an_empty_folder_and_leaves_nothing_beside_it(tmp_path):
    (tmp_path / "clean").mkdir()
    assert cli.run(["check", "byt5", "--fix", str(tmp_path / "clean")]) == 0
    assert [path.name for path in tmp_path.rglob("*")] == ["clean", "tokenizer_config.json"]


def test_a_folder_that_does_not_load_is_a_fault_in_json_too(check, tmp_path):
    (tmp_path / FILE).write_text("<html>")
    [finding] = check(tmp_path)["findings"]
    assert finding["code"] == "cannot-load"
    assert "HTML page" in finding["message"]


def test_the_report_spells_out_terminal_escapes(locate, tmp_path, capsys):
    folder = start("generic", locate, tmp_path / "generic")
    put(pad_token="\x1b[2J", name_or_path="\x1b]0;x\x07", **{"\x1b[1m_file": "x"})(folder)
    cli.run(["check", str(folder)])
    printed = capsys.readouterr().out
    assert "\x1b" not in printed
    assert "⟨U+001B⟩[2J" in printed
    assert "Cure:" in printed
