"""cuRAND and hipRAND."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from library_rig import Host, Library, Refused
from scipy import stats

import anyhip as hip
from anyhip.capi.bridge import handles
from anyhip.compiler.toolchain import INCLUDE

HERE = Path(__file__).parent
PHILOX, SOBOL = "RNG_PSEUDO_PHILOX4_32_10", "RNG_QUASI_SOBOL32"


@pytest.fixture
def generator(vendor):
    def generator(kind, create="CreateGenerator", vendor=vendor):
        rand = Library("rand", vendor, None, "DestroyGenerator")
        kinds = rand.table.enums[f"{rand.table.prefixes[0]}RngType_t"]
        rand.handle = rand.new(create, kinds.get(kind, kind))
        made.append(rand)
        return rand

    made = []
    yield generator
    for each in made:
        each.close()


def draw(rand, count, call="Generate", dtype="u4", *arguments):
    values = np.zeros(count, dtype)
    rand(call, values, count, *arguments)
    return values


def refusal(function, *arguments):
    with pytest.raises(Refused) as caught:
        function(*arguments)
    return caught.value.args[0]


def test_values_are_those_of_nvidia(devices_variable):
    """Integers are equal. Reals differ only as maths functions do."""
    command = [sys.executable, "-m", "anyhip", "run", HERE / "random.cu"]
    environment = os.environ | {"ANYHIP_DEVICES": devices_variable}
    found = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert found.returncode == 0, found.stderr
    expected = (HERE / "random.txt").read_text().splitlines()
    for ours, theirs in zip(found.stdout.splitlines(), expected, strict=True):
        for word, wanted in zip(ours.split(), theirs.split(), strict=True):
            if real := re.fullmatch(r"-?\d\.(\d+)e.*", wanted):
                error = 1e-5 if len(real[1]) == 6 else 1e-12
                assert float(word) == pytest.approx(float(wanted), error, error), theirs
            else:
                assert word == wanted, theirs


@pytest.mark.parametrize("mean", [0.01, 3, 63.9, 64, 1000, 400_000])
def test_poisson_values_are_the_quantiles_of_the_integers(generator, mean):
    fractions = (draw(generator(PHILOX), 5000) + 0.5) / 2**32
    errors = draw(generator(PHILOX), 5000, "GeneratePoisson", "u4", mean)
    errors = errors - stats.poisson.ppf(fractions, mean)
    assert abs(errors).max() <= 1 and np.count_nonzero(errors) <= 1


def test_scrambled_points_keep_their_balance(generator):
    rand = generator("RNG_QUASI_SCRAMBLED_SOBOL32")
    rand("SetQuasiRandomGeneratorDimensions", 5)
    points = draw(rand, 5 * 256).reshape(5, 256)
    assert (np.sort(points >> 24) == np.arange(256)).all()
    assert len({*zip(points[0] >> 28, points[1] >> 28, strict=True)}) == 256
    assert len(np.unique(points & 0xFFFFFF)) > 1200


@pytest.mark.parametrize("kind", ["RNG_PSEUDO_XORWOW", PHILOX, SOBOL])
def test_a_generator_for_the_host_gives_the_same(generator, kind):
    rand, values = generator(kind, "CreateGeneratorHost"), Host([0] * 9000, "u4")
    rand("Generate", values, 8999)
    assert values.array.tolist() == [*draw(generator(kind), 8999), 0]


@pytest.mark.parametrize("kind", ["RNG_PSEUDO_XORWOW", PHILOX, SOBOL])
def test_each_replay_gives_new_values(generator, kind):
    rand, stream, values = generator(kind), hip.Stream(), hip.zeros(4096, "u4")
    rand("SetStream", handles.streams.handle(stream._core))
    with stream.capture() as graph:
        rand("Generate", values, 4096)
    found = []
    for _ in range(3):
        graph.launch(stream)
        stream.synchronize()
        found += values.numpy().tolist()
    assert found[:4096] == draw(generator(kind), 4096).tolist()
    assert len({*found, *draw(rand, 5).tolist()}) == 3 * 4096 + 5
    handles.streams.remove(stream._core)


def test_hiprand_starts_again_with_a_new_seed_and_takes_odd_counts(generator):
    rand = generator("RNG_PSEUDO_DEFAULT", vendor="hip")
    even = draw(rand, 4, "GenerateNormal", "f4", 0, 1)
    rand("SetPseudoRandomGeneratorSeed", 0)
    odd = np.zeros(4, "f4")
    rand("GenerateNormal", odd, 3, 0, 1)
    assert odd.tolist() == [*even[:3], 0]
    short = draw(generator(PHILOX, vendor="hip"), 7, "GenerateShort", "u2")
    assert (short == draw(generator(PHILOX), 7).astype("u2")).all()


def test_refusals_change_nothing(generator, vendor):
    rand, quasi, values = generator(PHILOX), generator(SOBOL), hip.zeros(1024, "u4")
    assert refusal(generator, 5) == "TYPE_ERROR"
    missing = "TYPE_ERROR" if vendor == "cuda" else "NOT_IMPLEMENTED"
    assert refusal(generator, "RNG_TEST") == missing
    assert refusal(rand.bare, "Generate", 0, values, 1) == "NOT_INITIALIZED"
    assert refusal(rand, "Generate", values, 1 << 40) == "OUT_OF_RANGE"
    assert refusal(rand, "Generate", Host([0], "u4"), 1) == "OUT_OF_RANGE"
    assert refusal(rand, "GenerateLongLong", values, 1) == "TYPE_ERROR"
    for mean in 0, -1, np.nan:
        assert refusal(rand, "GeneratePoisson", values, 1, mean) == "OUT_OF_RANGE"
    assert refusal(rand, "SetGeneratorOrdering", "ORDERING_QUASI_DEFAULT") == "OUT_OF_RANGE"
    assert refusal(rand, "SetQuasiRandomGeneratorDimensions", 2) == "TYPE_ERROR"
    assert refusal(quasi, "SetQuasiRandomGeneratorDimensions", 20001) == "OUT_OF_RANGE"
    assert not values.numpy().any() and draw(rand, 1) == 1713891541


SOURCE = """
#include <hiprand/hiprand_kernel.h>
#include <curand_kernel.h>
__global__ void run(unsigned* out, unsigned long long distribution) {
    hiprandState state;
    curandState same;
    hiprand_init(7, threadIdx.x, 0, &state);
    curand_init(7, 0, 0, &same);
    skipahead_sequence(threadIdx.x, &same);
    out[threadIdx.x] = hiprand(&state) == curand(&same) &&
        hiprand_discrete(&state, hiprandDiscreteDistribution_t(distribution)) ==
        curand_poisson(&same, 9);
}"""


def test_both_vendors_in_one_kernel(generator):
    rand, out, distribution = generator(PHILOX), hip.zeros(100, "u4"), Host(0, "u8")
    rand.bare("CreatePoissonDistribution", 9, distribution)
    hip.compile(SOURCE).kernel("run")[1, 100](out, int(distribution.array[0]))
    assert out.numpy().all()
    rand.bare("DestroyDistribution", int(distribution.array[0]))


def test_a_plain_compiler_takes_the_generators(tmp_path):
    source = """#include <curand_kernel.h>
        int main() { curandState s; curand_init(7, 1, 0, &s); return curand(&s) != 1299393676; }"""
    command = ["c++", "-Wall", "-Werror", f"-I{INCLUDE}", "-xc++", "-", "-o", tmp_path / "a"]
    subprocess.run(command, input=source, text=True, check=True)
    subprocess.run(tmp_path / "a", check=True)
