"""The diff and the masks as pure functions. Nothing here runs a command."""

import calendar
import stat
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from retrylab.crashtest.compare.diff import Evidence, diff
from retrylab.crashtest.compare.items import Item
from retrylab.crashtest.compare.mask import Clock, Noise
from retrylab.crashtest.compare.suggest import Habits, declare, entangled, suggest
from retrylab.crashtest.declarations import Declaration, Declared, Flag
from retrylab.crashtest.outcomes import Harm

BEGAN = calendar.timegm((2030, 5, 17, 12, 0, 0))


@pytest.fixture(scope="session")
def on_a_machine_that_can():
    """These tests need no tracer."""


def file(path, text="", name=None, **fields):
    return Item(path, tuple(text.splitlines(keepends=True)), size=len(text), name=name or path, **fields)


def folder(path, name=None):
    return Item(path, mode=stat.S_IFDIR | 0o755, name=name or path)


def link(path, target):
    return Item(path, ("r*",), mode=stat.S_IFLNK | 0o777, target=target, name=path)


def declared(**flags):
    return Declared(Declaration(Flag(f"--{flag}"), value) for flag, value in flags.items())


def said(got, wanted, flags=None, **evidence):
    return [f"{each.item.name} {each.words}" for each in diff(got, wanted, flags or declared(), Evidence(**evidence))]


@pytest.mark.parametrize(
    ("got", "words"),
    [
        ([], "is missing"),
        ([file("out")], "is empty"),
        ([file("out", "a\n")], "is cut short"),
        ([file("out", "b\n")], "lacks 1 line"),
        ([file("out", "a\nb\nb\n")], "repeats 1 line"),
        ([file("out", "b\na\n")], "is in another order"),
        ([file("out", "a\nc\n")], "differs"),
        ([folder("out")], "is a folder, and should be a file"),
        ([file("out", "a\nb\n", mode=stat.S_IFREG | 0o600)], "has mode 600, and should have 644"),
        ([file("out", "a\nb\n", owner=(0, 4))], "has owner and group 0:4, and should have 0:0"),
        ([file("out", "a\nb\n", packing="gzip")], "is cut short or corrupt"),
        ([file("out", "a\nb\n")] * 2, "matches 2 files, where a clean run leaves 1"),
    ],
)
def test_each_kind_of_damage(got, words):
    assert said(got, [file("out", "a\nb\n")]) == [f"out {words}"]


def test_a_missing_folder_is_one_difference():
    assert said([], [folder("site"), file("site/index", "x")]) == ["site is missing"]


def test_only_a_name_that_clean_runs_remove_is_temporary():
    assert said([file("out.tmp", "x")], []) == ["out.tmp should not be there"]
    assert said([folder("work"), file("work/result", "x")], [], temporary={"work"}) == []


def test_a_leftover_with_the_only_copy_is_damage_even_if_the_lines_were_due_in_a_log():
    evidence = {"temporary": {"batch"}, "old_lines": {"sale\n"}}
    wanted, log = [file("all", "sale, at last\n")], declared(log="all")
    assert "only copy" in said([file("batch", "sale\n"), file("all")], wanted, log, **evidence)[0]
    assert said([file("batch", "sale\n"), *wanted], wanted, log, **evidence) == []


def test_a_log_may_gain_anything_and_must_keep_its_old_lines():
    wanted, before = [file("diary", "old\nnew\n")], [file("diary", "old\n")]
    assert said([file("diary", "old\nother\nother\n")], wanted, declared(log="diary"), before=before) == []
    for got in [file("diary", "new\n")], []:
        assert said(got, wanted, declared(log="diary"), before=before) == ["diary has lost its earlier lines"]


def test_a_series_may_have_more_members_and_each_must_be_whole():
    one, two, torn = (file(f"copy-{n}", text, "copy-*") for n, text in enumerate(["a\nb\n", "a\nb\n", "a\n"]))
    series = declared(series="copy-*")
    assert said([one, two], [one], series) == []
    assert said([one, torn], [one], series) == ["copy-* is cut short"]
    assert said([], [one], series) == ["copy-* is missing"]


def test_an_old_member_may_expire_only_to_make_room():
    old, one, two = file("copy-old", "x"), file("copy-1", "y", "copy-*"), file("copy-2", "y", "copy-*")
    series = declared(series="copy-*")
    assert said([one, two], [old, one], series, before=[old]) == []
    assert said([one], [old, one], series, before=[old]) == ["copy-old is missing"]


def test_a_release_may_be_unfinished_only_if_no_link_points_to_it():
    whole, half = [folder("r1", "r*"), file("r1/app", "x", "r*/app")], [folder("r2", "r*")]
    wanted, series = [*whole, link("live", "r1")], declared(series="r*")
    assert said([*whole, *half, link("live", "r1")], wanted, series) == []
    assert said([*whole, *half, link("live", "r2")], wanted, series) == ["r*/app is missing"]
    assert said([*whole, *half], whole, series) == ["r*/app is missing"]


def holding(path, value):
    return file(path, "*\n", randoms=((value, "*\n"),))


def test_a_random_value_must_stay_and_stay_shared():
    first, second = [holding("a", "one"), holding("b", "one")], [holding("a", "two"), holding("b", "two")]
    assert said(second, first) == []
    assert said(second, first, is_second_run=True)[0] == "a holds a new random value in place of the first"
    assert said([first[0], second[1]], first)[0] == "a no longer holds the same random value as b"
    assert said([first[0], second[1]], first, declared(random="b")) == []


def test_random_values_in_two_files_may_depend_on_each_other_unless_they_are_the_same():
    assert entangled([holding("a", "one"), holding("b", "two")], declared()) == (["a", "b"], False)
    assert entangled([holding("a", "one"), holding("b", "one")], declared()) == ([], False)


@pytest.mark.parametrize(
    ("name", "glob"),
    [("b/site-<time>-*.tgz", "b/site-*.tgz"), ("a[1]?.log", "a[[]1][?].log"), ("-x", "./-x"), ("*", None)],
)
def test_a_suggested_glob_matches_its_file_and_not_everything(name, glob):
    offer = declare(Flag.LOG, name)
    assert (offer and offer.value) == glob
    assert not offer or Declared([offer]).find(Flag.LOG, name.replace("<time>", "1").replace("*", "2"))


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("at 2030-05-17T12:00:07.25", "at <time>"),
        ("b-20300517-1200.tgz", "b-<time>.tgz"),
        (f"{BEGAN + 3}123", "<time>"),
        ("2030-05-17 00:00:07", None),
        ("2029-05-17 12:00:07", None),
        (f"{BEGAN - 3}", None),
        ("12:00:07", None),
    ],
)
def test_only_a_time_within_the_test_is_masked_without_learning(text, masked, monkeypatch):
    monkeypatch.setattr("time.localtime", time.gmtime)
    assert Clock(BEGAN).mask(text) == (masked or text)


@pytest.mark.parametrize(
    ("line", "is_masked"),
    [
        ("pid 1077 key zzzzzzzzzzzz\n", True),
        ("pid none key zzzzzzzzzzzz\n", False),
        ("pid 1077 key zzzz\n", False),
        ("sum 1077 key zzzzzzzzzzzz\n", False),
    ],
)
def test_a_mask_takes_only_the_same_kind_of_word_in_the_same_place(line, is_masked):
    noise = Noise(BEGAN, ())
    first, second = file("out", "pid 71 key qwertyuiopas\n"), file("out", "pid 82 key mnbvcxzlkjhg\n")
    noise.learn_content([first], [second])
    assert noise.mask_learnt(file("out", line), ()).lines == ("pid * key *\n" if is_masked else line,)
    assert noise.mask_learnt(file("other", line), ()).lines == (line,)
    assert noise.mask_learnt(file("out", line), {line}).lines == (line,)


def test_a_name_is_masked_only_in_its_own_folder_and_shape():
    noise = Noise(BEGAN, ["a/out.7"])
    noise.learn_names({"a/out.12", "a/tmpq1w2e3r4", "a/kept"}, {"a/out.34", "a/tmpz9x8c7v6", "a/kept"})
    names = {"a/out.999": "a/out.*", "a/tmpaaaaaaaa": "a/tmp*"}
    names |= {path: path for path in ("a/out.7", "a/out.txt", "b/out.999", "a/reportaaaaa", "a/kept")}
    assert {path: noise.spell(path) for path in names} == names


NAMES = "payments.log", "sales-journal", ".cache", "backup-1", "job.lock", ".done", "out.tmp", "status", "data.csv"
texts = st.lists(st.sampled_from(["a\n", "b\n", "<time> INFO start\n", "took 3\n", "took 4\n"]), max_size=4).map(
    "".join
)
trees = st.dictionaries(st.sampled_from(NAMES), st.tuples(texts, st.sampled_from([0o600, 0o644])), max_size=5)
declarations = st.lists(st.tuples(st.sampled_from([Flag.LOG, Flag.IGNORE, Flag.SERIES]), st.sampled_from(NAMES)))


def items_of(tree, rename=str):
    return [file(rename(name), text, mode=stat.S_IFREG | mode) for name, (text, mode) in tree.items()]


@given(trees, trees, trees, st.sets(st.sampled_from(NAMES)), declarations, st.permutations("abcdefghi"))
def test_renaming_every_file_changes_no_difference(got, wanted, before, temporary, flags, letters):
    def harms(rename):
        evidence = Evidence(items_of(before, rename), set(map(rename, temporary)), {"a\n"})
        flagged = Declared(Declaration(flag, rename(name)) for flag, name in flags)
        found = diff(items_of(got, rename), items_of(wanted, rename), flagged, evidence)
        return sorted((each.harm.value, each.words, each.item.path) for each in found)

    words = {name: f"zq{letter}" for name, letter in zip(NAMES, letters, strict=True)}
    assert harms(words.get) == sorted((harm, said, words[path]) for harm, said, path in harms(str))


@given(trees, trees)
def test_with_no_evidence_only_equal_folders_pass(got, wanted):
    assert (said(items_of(got), items_of(wanted)) == []) == (got == wanted)


@given(trees, declarations, st.randoms())
def test_a_folder_equals_itself_in_any_order(tree, flags, random):
    items = items_of(tree)
    assert said(random.sample(items, len(items)), items, Declared(Declaration(*each) for each in flags)) == []


@given(trees, trees, st.sampled_from(list(Flag)), st.sampled_from(NAMES))
def test_a_declaration_hides_nothing_about_another_file(got, wanted, flag, name):
    def others(flags):
        return [each for each in said(items_of(got), items_of(wanted), flags) if not each.startswith(name)]

    assert others(Declared([Declaration(flag, name)])) == others(declared())


@given(trees, trees)
def test_a_suggestion_covers_its_file_and_never_excuses_a_mode_outside_a_cache(got, wanted):
    for each in diff(items_of(got), items_of(wanted), declared(), Evidence()):
        offer = suggest(each, Habits(appended=NAMES, redone=NAMES))
        assert not offer or Declared([offer]).find(offer.flag, each.item.path)
        assert not offer or each.harm is not Harm.MODE or each.item.name == ".cache"
