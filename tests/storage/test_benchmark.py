from tools.benchmarks import remote

from ..support import numbered_image
from ..test_tools import benchmark


def test_the_benchmark_of_slow_storage(tmp_path):
    (tmp_path / "a.jpg").write_bytes(numbered_image(0))
    names = "local", "S3, second epoch", "HTTP, BlockShuffle", "slow disk"
    works, out = benchmark(tmp_path, tmp_path, "--work", "remote", "--only", *names)
    runs = {name: figures for name, (figures,) in works["remote"]["runs"].items()}
    share = runs["slow disk"]["images/s"] / runs["local"]["images/s"]
    assert f"slow disk: {share:.0%} of local." in out
    assert runs["S3, second epoch"]["bytes fetched again"] == 0 and "server's CPU" in out


def test_the_manuals_table_sets_each_run_against_its_own_round():
    def runs(rates, **more):
        return [{"images/s": rate, "CPU us/image": 500, **more} for rate in rates]

    served = runs([900, 1000, 3600], **{"server's CPU": 20, "proxy's CPU": 60})
    text = remote.table({"local": runs([1000, 2000, 4000]), "HTTP, BlockShuffle": served})
    cells = [cell.strip() for cell in text.splitlines()[-1].split("|")[1:-1]]
    assert cells == ["HTTP, `BlockShuffle`", "1,000 (900 to 3,600)", "90%", "500", "80"]
