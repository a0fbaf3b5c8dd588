"""From each site's download to its import. The importers here follow the rules in the sites' source."""

import csv
import io
import re
import zipfile
from pathlib import Path

import pytest

from retrylab.errors import Question
from tests.grading.handins import right, starter, table, wrong


def canvas_import(grades):
    """`grades` is by user id. An ID is its leading digits, a blank erases, and an absent row changes nothing."""
    heading, points, *rows = table("out/canvas.csv")
    assert heading[:5] == ["Student", "ID", "SIS User ID", "SIS Login ID", "Section"]
    assert points[0] == "Points Possible"
    users = [(int(re.match(r"\d*", row[1])[0] or 0), row[5]) for row in rows]
    return grades | {user: float(score) if score else None for user, score in users if user in grades}


LANGUAGES = {  # The headings, what comes before a participant's number, and the decimal sign.
    "en": (
        "Identifier|Full name|Email address|Status|Group|Grade|Maximum Grade|Last modified (grade)",
        "Participant ",
        ".",
    ),
    "de": (
        "ID|Vollständiger Name|E-Mail-Adresse|Status|Gruppe|Bewertung|Bestwertung|Zuletzt geändert",
        "Teilnehmer/in",
        ",",
    ),
    "ja": ("識別子|氏名|メール|ステータス|グループ|評点|最大評点|最終更新日時", "参加者", "."),
}


class Moodle:
    def __init__(self, language, people, teams=None):
        """`people` is by participant number, and `teams` by group id: a name and its members."""
        headings, self.word, self.point = LANGUAGES[language]
        self.headings, self.people, self.teams = headings.split("|"), people, teams
        self.grades = dict.fromkeys(people)

    def worksheet(self):
        rows = [self.headings]
        for number, name in self.people.items():
            team = next((team for team, members in (self.teams or {}).values() if number in members), "")
            grade, most = (
                ("" if each is None else f"{each:.2f}").replace(".", self.point) for each in (self.grades[number], 100)
            )
            rows.append([f"{self.word}{number}", name, f"{number}@example.org", "x", team, grade, most, "-"])
        csv.writer(text := io.StringIO()).writerows(row if self.teams else row[:4] + row[5:] for row in rows)
        return "\ufeff" + text.getvalue()

    def import_grades(self):
        heading, *rows = table("out/moodle.csv")
        assert heading == [self.headings[at] for at in (0, 5, 7)], "any other column could overwrite a tutor's work"
        who, grade, modified = range(3)
        assert {row[modified] for row in rows} <= {"-"}
        for row in rows:
            self.grades[int(row[who][len(self.word) :])] = float(row[grade].replace(self.point, "."))
        return self.grades

    def import_feedback(self):
        """Each participant's headline."""
        readers = (
            {key: team[1] for key, team in self.teams.items()} if self.teams else {key: [key] for key in self.people}
        )
        found = {}
        with zipfile.ZipFile("out/moodle-feedback.zip") as archive:
            for name in archive.namelist():
                _, number, *plugin, _ = name.partition("/")[0].split("_", 4)
                assert plugin == ["assignsubmission", "file"]
                headline = re.sub("<.*?>", "", re.search("<h1>.*", archive.read(name).decode())[0])
                found |= dict.fromkeys(readers[int(number)], headline)
        return found


def test_canvas_is_scaled_and_keeps_the_grades_that_we_do_not_have(instructor):
    roster = 'Student,ID,Lab (7)\n    Points Possible,,100\nAna,1,\nBo,2,80\nCy,3,70\nDi,4,60\n"Student, Test",5,\n'
    download = {"ana_1_91_a.ipynb": wrong(), "bo_2_92_a.pdf": b"%PDF", "cy_3_93_a.ipynb": starter()}
    instructor.grade(download | {"studenttest_5_94_a.ipynb": right()}, roster=roster, title="Lab (7)")
    assert (list(instructor.students), "give --out-of 100" in instructor.notes) == (["1", "2", "3", "4"], True)
    instructor.grade(out_of=100)
    assert canvas_import({1: None, 2: 80, 3: 70, 4: 60, 5: None}) == {1: 66.67, 2: 80, 3: 70, 4: 60, 5: None}


def test_canvas_gets_no_id_that_it_would_take_for_another_users(instructor):
    instructor.grade({"42 Kim/a.ipynb": right(), "LATE_anon_7Xy3a_91_a.ipynb": right()})
    assert canvas_import({42: 1, 7: 1}) == {42: 1, 7: 1}
    assert "anonymous" in instructor.notes


@pytest.mark.parametrize("name", ["team12_LATE", "team_12", "avengers"])
def test_a_canvas_group(name, instructor):
    group, download = name.removesuffix("_LATE"), {f"{name}_102_901_lab.ipynb": right()}
    roster = f"name,canvas_user_id,user_id,group_name\nAna A,101,102,{group}\nBo B,102,9,{group}\nCy C,103,8,Other\n"
    assert instructor.grade(download, roster=roster.replace("group_name", "note")) == {
        "101": None,
        "102": 6,
        "103": None,
    }
    assert "Group column" in instructor.problems["102"]
    instructor.grade(roster=roster)
    assert canvas_import(dict.fromkeys([101, 102, 103])) == {101: 6, 102: 6, 103: None}
    assert list(instructor.problems) == ["103"]


@pytest.mark.parametrize("language", LANGUAGES)
def test_moodle_with_namesakes_and_late_work(language, instructor):
    site = Moodle(language, {7: "Ana O'Neil", 8: "Ana O'Neil", 9: "Bo_B"})
    site.grades[9] = 90
    first = {
        "Ana ONeil_7_assignsubmission_file/a.ipynb": right(),
        "Ana ONeil_8_assignsubmission_file_/a.ipynb": wrong(),
    }
    instructor.grade(first, roster=site.worksheet())
    assert site.import_grades() == {7: 100, 8: 66.67, 9: 90}
    instructor.grade({"Bo B_9_assignsubmission_file_a.ipynb": wrong()})
    assert site.import_grades() == {7: 100, 8: 66.67, 9: 66.67}
    assert instructor.problems == {"9": "Moodle has 90 for this student, and moodle.csv lowers that to 66.67."}
    assert [line.partition(": ")[2][0] for line in site.import_feedback().values()] == ["6", "4", "4"]


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_moodle_teams_number_is_no_participants(language, instructor):
    site = Moodle(language, {5: "Ana A", 6: "Bo B", 7: "Cy C"}, {7: ("Team_A", [5, 6]), 5: ("Team B", [7])})
    download = {"Team A_7_assignsubmission_file/a.ipynb": right(), "Team B_5_assignsubmission_file/a.ipynb": wrong()}
    instructor.grade(download, roster=site.worksheet())
    assert (site.import_grades(), instructor.problems) == ({5: 100, 6: 100, 7: 66.67}, {})
    assert site.import_feedback() == {**dict.fromkeys([5, 6], "Team A: 6 of 6 points"), 7: "Team B: 4 of 6 points"}


@pytest.mark.parametrize("team", ["Team A", "Avengers", "Cy"])
def test_a_moodle_team_that_the_worksheet_does_not_list_is_a_problem(team, instructor):
    site = Moodle("en", {6: "Bo B", 7: "Cy A"})
    scores = instructor.grade({f"{team}_7_assignsubmission_file/a.ipynb": right()}, roster=site.worksheet())
    assert scores == {"6": None, "7": None, f"7 ({team})": 6}
    assert "No one row" in instructor.problems[f"7 ({team})"]
    assert (site.import_grades(), Path("out/moodle-feedback.zip").exists()) == ({6: None, 7: None}, False)


def test_moodle_under_blind_marking(instructor):
    sheet = "ID,Status,Bewertung,Bestwertung,Zuletzt\nTeilnehmer/in7,Abgegeben,,10,-\nTeilnehmer/in8,Keine,,10,-\n"
    assert instructor.grade({"Teilnehmerin_7_assignsubmission_file/a.ipynb": right()}, roster=sheet) == {
        "7": 6,
        "8": None,
    }
    assert table("out/moodle.csv") == [["ID", "Bewertung", "Zuletzt"], ["Teilnehmer/in7", "10.00", "-"]]


def test_gradescope_names_partners_and_a_second_attempt(instructor):
    def export(number, notebook, *people):
        lines = [f"  - :name: {name}\n    :sid: {sid}\n    :email: {name}@example.org\n" for name, sid in people]
        metadata = f"---\nsubmission_{number}:\n  :submitters:\n{''.join(lines)}  :created_at: 2026-01-01 10:00:00 Z\n"
        files = {"submission_metadata.yml": metadata.encode(), f"submission_{number}/a.ipynb": notebook}
        return {f"assignment_1_export/{name}": content for name, content in files.items()}

    assert instructor.grade(export(11, wrong(), ("Ana", "007"), ("No", ""))) == {"007": 4, "No@example.org": 4}
    assert instructor.grade(export(12, right(), ("Ana", "007"))) == {"007": 6, "No@example.org": 4}
    assert table("out/canvas.csv")[2] == ["Ana", "", "007", "", "", "6"]
    assert ([each["name"] for each in instructor.students.values()], instructor.notes) == (["Ana", "No"], "")


WHOLE_SHEET = """\
Tunniste,Nimi,Tila,Ryhmä,Arvosana,Enintään,Voi muuttaa,Muokattu (palautus),Teksti,Muokattu (arvosana),Palaute
Osallistuja 7,Ana A,x,,{},100.00,Kyllä,"1. maaliskuuta 2026, 10.00",,-,Old comment
Osallistuja 8,Bo B,x,,{},100.00,Kyllä,-,,"2. maaliskuuta 2026, 11.30",
Osallistuja 9,Cy C,x,,{},100.00,Kyllä,-,,-,-
"""
TWO = {"Ana A_7_assignsubmission_file/a.ipynb": right(), "Bo B_8_assignsubmission_file/a.ipynb": wrong()}


def test_moodle_gets_no_comment_and_no_row_that_it_has_already(instructor):
    instructor.grade(TWO, roster=WHOLE_SHEET.format("100.00", "", "55.00"))
    assert table("out/moodle.csv") == [
        ["Tunniste", "Arvosana", "Muokattu (arvosana)"],
        ["Osallistuja 8", "66.67", "2. maaliskuuta 2026, 11.30"],
    ]
    assert "That is 66.67 of 100" in Path("out/feedback/8.html").read_text()
    instructor.override("7,,3,")
    instructor.override()
    assert table("out/moodle.csv")[1][:2] == ["Osallistuja 7", "100.00"], "Moodle may hold the 50 by now"


def test_a_grade_column_that_could_be_another_is_asked_for(instructor):
    with pytest.raises(Question) as asked:
        instructor.grade(TWO, roster=(sheet := WHOLE_SHEET.format(*["50.00"] * 3)))
    assert ["--column", "grade=Arvosana"] in asked.value.answers
    instructor.grade(TWO, roster=sheet, columns=["grade=Arvosana"])
    assert [row[1] for row in table("out/moodle.csv")] == ["Arvosana", "100.00", "66.67"]


@pytest.mark.parametrize(("team", "folder"), [("Ana & Bo", "Ana amp; Bo"), ("A <3 B", "A lt;3 B")])
def test_a_team_name_that_moodle_has_escaped(team, folder, instructor):
    site = Moodle("en", {5: "Ana A", 6: "Bo B"}, {9: (team, [5, 6])})
    instructor.grade({f"{folder}_9_assignsubmission_file/a.ipynb": right()}, roster=site.worksheet())
    assert (site.import_grades(), instructor.problems) == ({5: 100, 6: 100}, {})
    assert instructor.override(f"{team},,3,") == {"5": 3, "6": 3}


@pytest.mark.parametrize(
    ("language", "word", "numbers"), [("de", "Teilnehmerin", [7]), ("ja", "参加者", [7]), ("de", "Anonym", [7, 8])]
)
def test_a_blind_download_in_any_language_matches_a_worksheet_with_names(language, word, numbers, instructor):
    site = Moodle(language, {7: "Ana A", 8: "Bo B"})
    instructor.grade(
        {f"{word}_{each}_assignsubmission_file/a.ipynb": right() for each in numbers}, roster=site.worksheet()
    )
    assert site.import_grades() == {7: None, 8: None} | dict.fromkeys(numbers, 100)
