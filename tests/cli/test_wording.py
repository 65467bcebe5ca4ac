import re

from ..convert.conftest import put
from ..support import numbered_image


def test_a_count_of_one_is_in_the_singular(cli, tmp_path):
    put(tmp_path / "pets" / "cat" / "0.jpg", numbered_image(0, 24))
    put(tmp_path / "pets" / "cat" / "notes.txt", b"")
    for command in [
        "pack pets a.rec",
        "verify a.rec",
        "checksum a.rec",
        "reindex a.rec",
        "extract a.rec out",
        "show a.rec",
        "im2rec b pets --list --recursive",
        "im2rec b pets",
    ]:
        printed = "".join(cli(*command.split()))
        assert re.search(r"\b(1|one) (record|image)\b", printed), command
        assert not re.search(r"\b1 (records|images|files|classes)\b", printed), command


def test_a_drive_letter_is_not_taken_for_a_url(cli):
    assert "URL" not in cli("checksum", "C://missing.rec", status=1).err
