"""The cache of compiled kernels."""

from pathlib import Path

from tigermatch.kernels import jit


def test_it_watches_a_module_whose_import_takes_several_lines(tmp_path):
    source = tmp_path / "kernels.py"
    source.write_text("from tigermatch.kernels.sheet import (\n    Sheet,\n    grade,\n)\n")
    assert jit._read(source)[1] == [Path(jit.__file__).with_name("sheet.py")]
