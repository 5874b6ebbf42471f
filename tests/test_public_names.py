import ast
from pathlib import Path

import flocktrack


def test_type_checkers_see_the_same_names_as_programs_do():
    package = Path(flocktrack.__file__)
    imports = [node for node in ast.walk(ast.parse(package.read_text())) if isinstance(node, ast.ImportFrom)]
    declared = {name.asname: node.module for node in imports for name in node.names if name.asname}
    assert sorted(declared) == sorted(flocktrack.__all__) and package.with_name("py.typed").exists()
    for name, module in declared.items():
        assert getattr(flocktrack, name) is getattr(__import__(module, fromlist=[name]), name)
