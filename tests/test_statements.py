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
