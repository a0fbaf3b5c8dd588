import pytest

from retrylab.statements import parse


@pytest.mark.parametrize(
    "written",
    [
        ["def f():\n    return 1  # why, é"],
        ["def f():\n    return 1\n\n    # later", "# about g\n@cache\ndef g(): ...  # beside"],
        ["# first\nLIMIT = 3  # seconds", "x = '# no comment'\n# the end"],
    ],
)
def test_every_comment_stays_with_its_statement(written):
    assert [each.with_comments for each in parse("\n\n\n".join(written) + "\n", 0).statements] == written


def test_a_comment_is_no_part_of_the_code():
    statements = parse("a = 1; b = 2  # both", 0).statements
    assert [(each.text, each.with_comments) for each in statements] == [("a = 1", "a = 1"), ("b = 2", "b = 2  # both")]


def test_a_cell_of_comments_has_no_statements():
    assert parse("# nothing yet", 0).statements == []


@pytest.mark.parametrize(
    ("source", "is_skipped"),
    [
        ("%pip install numpy", True),
        ("!{sys.executable} -m pip uninstall -y numpy", True),
        ("if True:\n    said = !cd x && sudo /usr/bin/apt-get remove numpy", True),
        ("!mkdir pipes-to-install-numpy", False),
        ('text = """\n!pip install numpy\n"""', False),
    ],
)
def test_only_a_command_that_names_an_installer_is_skipped(source, is_skipped):
    [statement] = parse(source, 0).statements
    assert ("numpy" not in statement.text) == is_skipped
