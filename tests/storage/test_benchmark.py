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
