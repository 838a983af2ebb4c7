import subprocess
import sys
from graphlib import TopologicalSorter

import grimp


def test_no_import_circle_not_even_a_lazy_one():
    graph = grimp.build_graph("fewlabel", cache_dir=None)
    modules = graph.find_descendants("fewlabel.data")
    imports = {module: graph.find_modules_directly_imported_by(module) & modules for module in modules}
    assert set(TopologicalSorter(imports).static_order()) == modules  # a circle raises


def test_each_source_imports_only_what_it_needs(file):
    file("a,label\n1,x\n")
    heavy = {"pandas", "PIL", "openpyxl", "pyarrow.parquet", "torch", "scipy"}
    loaded = f"print(*{heavy} & sys.modules.keys())"
    code = f"import sys, fewlabel; fewlabel.Dataset([[1]]); {loaded}; fewlabel.read('t.csv'); {loaded}"
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\npandas\n"
    )
