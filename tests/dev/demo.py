"""Tests what `./dev demo` builds, with stand-ins for the programs that it calls.

Each test runs a copy of ./dev in a scratch folder. Nothing is compiled or installed.
"""

import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TOOLS = "awk bash cat dirname env head mkdir nproc paste readlink sed sort tail timeout uniq"

# It notes each configuration in `log`, and leaves the files that ./dev looks for.
CMAKE = r"""
root=${0%/*}/..
nvcc=CUDAToolkit_NVCC_EXECUTABLE:FILEPATH=$root/path/nvcc
case $* in
  *--list-presets*) echo '"release" "mock"' ;;
  --build*) mkdir -p "$2/bin" && echo >"$2/bin/cuactor-worker" ;;
  *probe*)
    printf %s "${MISSING:-}" >"$4/missing.txt"
    echo "$nvcc" >"$4/CMakeCache.txt" ;;
  *)
    echo "$4${CUACTOR_CUDA_ARCHITECTURES:+ for $CUACTOR_CUDA_ARCHITECTURES}" "${@:5}" >>"$root/log"
    cd "$root/build/$4" && echo >build.ninja
    [[ -f CMakeCache.txt ]] || echo "$nvcc" >CMakeCache.txt
    printf '%s\n' "${@:5}" | sed 's/^-D//; s/=/:STRING=/' >>CMakeCache.txt
    [[ $* == *DEMO_ONLY=ON* ]] || echo >suites.txt ;;
esac
"""
DEMO_ONLY = " -DCUACTOR_DEMO_ONLY=ON"


class Scratch(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.root = Path(folder.name).resolve()
        shutil.copy(ROOT / "dev", self.root)
        for entry in ROOT.iterdir():
            if entry.name not in ("build", "dev", ".git"):
                (self.root / entry.name).symlink_to(entry)
        self.path = self.root / "path"
        self.stand_in("dpkg-query", "echo installed")
        self.stand_in("apt-get", "exit 1")
        for preset in ("mock", "release"):
            self.stand_in(f"../build/{preset}/bin/classify", 'echo "classify $*"')
        self.environment = {"PATH": str(self.path)}

    def stand_in(self, name: str, script: str) -> None:
        program = (self.path / name).resolve()
        program.parent.mkdir(parents=True, exist_ok=True)
        program.write_text(f"#!{shutil.which('bash')}\n{script}\n")
        program.chmod(0o755)

    def dev(self, *arguments: str, status: int = 0, **variables: str) -> str:
        result = subprocess.run(
            [self.root / "dev", *arguments],
            env=self.environment | variables,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            check=False,
        )
        self.assertEqual(result.returncode, status, result.stdout)
        return result.stdout

    def demo(self, *arguments: str, status: int = 0, **variables: str) -> str:
        """With a folder as its model, the demo does not install the hub's client."""
        return self.dev("demo", f"--model={self.root}", *arguments, status=status, **variables)


class Choice(Scratch):
    def setUp(self) -> None:
        super().setUp()
        for tool in TOOLS.split():
            (self.path / tool).symlink_to(shutil.which(tool) or tool)
        self.stand_in("cmake", CMAKE)
        self.stand_in("nvcc", "printf 'sm_%s\\n' 75 80 86 90 100 89")
        self.stand_in("ninja", "echo 'ninja: no work to do.'")

    def cards(self, *capabilities: str) -> None:
        self.stand_in("nvidia-smi", f"printf '%s\\n' {' '.join(capabilities)}")

    def expect(self, output: str, configuration: str, words: str = "") -> None:
        self.assertEqual((self.root / "log").read_text().splitlines()[-1], configuration)
        self.assertIn(words, output)

    def test_no_driver_gives_the_mock(self) -> None:
        output = self.demo()
        self.expect(output, "mock" + DEMO_ONLY, "no NVIDIA driver")
        self.assertRegex(output, r"classify \S+/cat.png")

    def test_a_broken_driver_gives_the_mock(self) -> None:
        self.stand_in("nvidia-smi", "echo 'Driver/library version mismatch'; exit 18")
        self.expect(self.demo(), "mock" + DEMO_ONLY, "version mismatch")

    def test_hidden_cards_give_the_mock(self) -> None:
        self.cards("9.0")
        for value in ("", "-1"):
            self.expect(self.demo(CUDA_VISIBLE_DEVICES=value), "mock" + DEMO_ONLY, "hides")

    def test_an_old_card_gives_the_mock(self) -> None:
        self.cards("6.1")
        self.expect(self.demo(), "mock" + DEMO_ONLY, "sm_61")

    def test_a_card_without_the_toolkit_gives_the_mock(self) -> None:
        self.cards("9.0")
        self.expect(self.demo(MISSING="cuDNN"), "mock" + DEMO_ONLY, "cuDNN was not found")

    def test_a_card_gives_its_own_architecture(self) -> None:
        self.cards("9.0")
        self.expect(self.demo(), "release for 90-real" + DEMO_ONLY, "sm_90")

    def test_different_cards_give_each_architecture_once(self) -> None:
        self.cards("10.0", "8.6", "6.1", "8.6", "N/A")
        self.expect(self.demo(), "release for 86-real;100-real" + DEMO_ONLY)

    def test_a_card_newer_than_nvcc_gives_ptx(self) -> None:
        self.cards("12.0")
        self.expect(self.demo(), "release for 100-virtual" + DEMO_ONLY, "PTX")

    def test_backend_mock_needs_no_kernels(self) -> None:
        self.cards("9.0")
        self.expect(self.demo("--backend", "mock"), "mock" + DEMO_ONLY, "--backend mock")

    def test_backend_cuda_without_a_card_fails_before_it_builds(self) -> None:
        self.assertIn("no NVIDIA driver", self.demo("--backend=cuda", status=1))
        self.assertFalse((self.root / "log").exists())

    def test_a_preset_wins(self) -> None:
        self.expect(self.demo("--preset", "release"), "release" + DEMO_ONLY)
        self.cards("9.0")
        self.expect(self.demo("--preset", "mock"), "mock" + DEMO_ONLY)

    def test_architectures_in_the_environment_win(self) -> None:
        self.expect(self.demo(CUACTOR_CUDA_ARCHITECTURES="75"), "release for 75" + DEMO_ONLY)

    def test_architectures_given_to_cmake_win_also_later(self) -> None:
        self.cards("9.0")
        option = "-DCMAKE_CUDA_ARCHITECTURES=80"
        self.expect(self.demo(option), f"release {option}{DEMO_ONLY}")
        self.expect(self.demo(), "release" + DEMO_ONLY, "remembers")

    def test_a_later_build_has_the_cuda_backend_and_all_architectures(self) -> None:
        self.demo()
        self.cards("9.0")
        self.demo()
        self.expect(self.dev("build"), "release")

    def test_a_build_after_the_mock_demo_has_the_cuda_backend(self) -> None:
        self.demo()
        self.expect(self.dev("build"), "release")

    def test_a_finished_build_is_used_as_it_is(self) -> None:
        self.dev("build")
        self.expect(self.demo(), "release", "compiled already")
        self.cards("9.0")
        self.expect(self.demo(), "release", "compiled already")

    def test_an_unfinished_build_is_not_finished_but_keeps_its_targets(self) -> None:
        self.dev("build")
        self.stand_in("ninja", "echo '[1/9] Building CUDA object copies.cu.o'")
        self.expect(self.demo(), "mock" + DEMO_ONLY)
        self.cards("9.0")
        self.expect(self.demo(), "release for 90-real")

    def test_the_demo_installs_nothing_for_the_tests(self) -> None:
        self.stand_in("dpkg-query", "[[ $* == *catch2 ]] || echo installed")
        self.demo()
        self.assertIn("catch2", self.dev("build", status=1))


class Cost(Scratch):
    """With the real CMake. Each addition to these lists slows every newcomer's first run."""

    TARGETS = "cuactor cuactor-worker classify classify_files classify_networks examples_common"
    FOLDERS = "base device kernels messages actors models tools examples"

    def commands(self) -> set[str]:
        """The compiler's commands in the latest build."""
        return {
            line for line in (self.root / "commands").read_text().splitlines() if " -c " in line
        }

    def test_without_a_gpu_the_demo_compiles_only_the_mock_and_classify(self) -> None:
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if name not in ("CUACTOR_CUDA_ARCHITECTURES", "CUDAARCHS")
        } | {"PATH": f"{self.path}:{os.environ['PATH']}"}
        self.stand_in("nvidia-smi", "echo 'No devices were found'; exit 6")
        self.stand_in(
            "cmake",
            f'[[ $1 == --build ]] || exec "{shutil.which("cmake")}" "$@"\n'
            'ninja -C "$2" -t commands "${@:6}" >"$2/../../commands"',
        )
        self.demo()
        commands = self.commands()
        text = "\n".join(commands).replace(str(self.root), "ROOT")
        self.assertNotRegex(text, r"nvcc|\.cu\b|cudnn")
        self.assertCountEqual(
            set(re.findall(r"CMakeFiles/(\S+?)\.dir/", text)), self.TARGETS.split()
        )

        for unit in (self.root / "build/mock").rglob("joined/*.cpp"):
            text += unit.read_text().replace(str(self.root), "ROOT")
        folders = set(re.findall(r"ROOT/(\w+)/\S*\.cpp\b", text)) - {"build"}
        self.assertIn("kernels", folders)
        self.assertLessEqual(folders, set(self.FOLDERS.split()))

        # A full build then has more to do, but nothing to compile again.
        self.dev("build", "--preset", "mock")
        self.assertEqual(commands - self.commands(), set())
        self.assertIn("cuactor-tests", "".join(self.commands()))


if __name__ == "__main__":
    unittest.main()
