"""Answers build systems' questions about the root."""

from anyhip.driver import root
from anyhip.driver.tools import UsageError


def main(arguments: list[str]) -> None:
    folder = root.ensure()
    facts = {
        ("--version", "-v"): root.hip_version(),
        ("--path", "-p"): folder,
        ("--rocmpath", "-R"): folder,
        ("--hipclangpath", "-l"): folder / "llvm/bin",
        ("--platform", "-P"): "amd",
        ("--compiler", "-c"): "clang",
        ("--runtime", "-r"): "rocclr",
        ("--cpp_config", "-C"): f"-D__HIP_PLATFORM_AMD__ -I{folder}/include",
    }
    answers = {option: str(fact) for options, fact in facts.items() for option in options}
    answers["--newline"] = answers["-n"] = "\n"
    everything = "".join(f"{option:<16}{fact}\n" for (option, _), fact in facts.items())
    answers |= dict.fromkeys(("--full", "-f", "--help", "-h"), everything)
    for argument in arguments:
        if argument not in answers:
            raise UsageError(f"unknown option {argument!r}")
    # No newline follows an answer: CMake uses the output as it is.
    print("".join(answers[argument] for argument in arguments or ["--full"]), end="")
