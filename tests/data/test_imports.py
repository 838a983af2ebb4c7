import subprocess
import sys


def test_each_source_imports_only_what_it_needs(file):
    file("a,label\n1,x\n")
    heavy = {"pandas", "PIL", "openpyxl", "pyarrow.parquet", "torch", "scipy"}
    loaded = f"print(*{heavy} & sys.modules.keys())"
    code = f"import sys, fewlabel; fewlabel.Dataset([[1]]); {loaded}; fewlabel.read('t.csv'); {loaded}"
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\npandas\n"
    )
