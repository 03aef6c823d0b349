import pytest
from hypothesis import given, strategies as st
from support import run_python

from anyhip.base.errors import InvalidValueError
from anyhip.base.settings import Settings, Topic
from anyhip.runtime.discovery import parse_devices, parse_visible


def test_devices_are_listed_with_their_memory():
    assert parse_devices("cpu, CPU@8GiB,cuda:1@1.5g,cuda") == [
        ("cpu", 0, None),
        ("cpu", 0, 8 << 30),
        ("cuda", 1, 3 << 29),
        ("cuda", 0, None),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("cpus", "'cpus' is not a device"),
        ("cpu,,cpu", "'' is not a device"),
        ("cuda:-1", "is not a device"),
        ("cpu@lots", "'lots' is not a size"),
        ("cpu@inf", "is not a size"),
        ("cpu@0", "from 2MiB"),
        ("cpu," * 100 + "cpu", "limit of 64"),
    ],
)
def test_a_mistyped_device_list_names_the_mistake(text, cause):
    with pytest.raises(InvalidValueError, match=f"ANYHIP_DEVICES.*{cause}"):
        parse_devices(text)


@given(st.text("cpuda:@,0129.gibe -", max_size=20))
def test_any_device_list_is_read_or_refused(text):
    try:
        assert len(parse_devices(text)) == text.count(",") + 1
    except InvalidValueError as error:
        assert "Write it like" in str(error)


@pytest.mark.parametrize(
    ("text", "visible"),
    [("", [0, 1, 2]), ("2,0", [2, 0]), ("-1", []), ("1,7,0", [1]), ("1,1,x", [1])],
)
def test_visible_devices_end_at_the_first_bad_entry(text, visible):  # DBG-10
    assert parse_visible(text, 3) == visible


@pytest.mark.parametrize("variable", ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"])
def test_visible_devices_are_renumbered(variable):  # DBG-10
    script = "import anyhip as hip; print([(d.ordinal, d.memory >> 30) for d in hip.all_devices()])"
    result = run_python(script, ANYHIP_DEVICES="cpu@1GiB,cpu@2GiB,cpu@3GiB", **{variable: "2,0"})
    assert result.stdout.strip() == "[(0, 3), (1, 1)]"


def test_one_list_narrows_another_and_free_memory_can_be_hidden():
    script = """
    from anyhip.capi.handlers.allocation import hipMemGetInfo
    print(hipMemGetInfo()[0] >> 20)
    """
    lists = {"ROCR_VISIBLE_DEVICES": "2,1", "HIP_VISIBLE_DEVICES": "1"}
    devices = "cpu@1GiB,cpu@2GiB,cpu@3GiB"
    result = run_python(script, ANYHIP_DEVICES=devices, HIP_HIDDEN_FREE_MEM="48", **lists)
    assert result.stdout.strip() == "2000"


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"ANYHIP_DEVICES": "gpu"}, "'gpu' is not a device"),
        ({"ANYHIP_DEVICES": "cuda:63"}, "names cuda:63"),
        ({"HIP_VISIBLE_DEVICES": "-1"}, "no device is visible"),
    ],
)
def test_a_missing_device_is_an_exception_every_time(variables, message):
    script = """
        import anyhip as hip
        for _ in range(2):
            try:
                hip.Stream()
            except hip.Error as error:
                print(error)
    """
    assert run_python(script, **variables).stdout.count(message) == 2


def test_an_unusable_gpu_is_a_warning_with_the_remedy():
    script = """
        import anyhip as hip
        from anyhip.backend.registry import KINDS

        def broken():
            raise hip.DeviceError("the driver is too old: update it")

        KINDS["cuda"] = KINDS["cuda"]._replace(number=broken)
        print(hip.Device().kind)
    """
    result = run_python(script, ANYHIP_DEVICES="")
    assert result.stdout.strip() == "cpu"
    assert "RuntimeWarning" in result.stderr and "update it" in result.stderr


def test_numbers_aliases_and_defaults():  # DBG-1, DBG-8, HEAP-2
    assert Settings({}).heap_size == 8 << 20
    assert Settings({"HIP_INITIAL_DM_SIZE": "0x100"}).heap_size == 256
    assert Settings({"GPU_MAX_HW_QUEUES": "3"}).max_queues == 3
    assert Settings({"GPU_MAX_HW_QUEUES": "3", "HIP_MAX_QUEUES": "2"}).max_queues == 2
    with pytest.raises(InvalidValueError, match="GPU_MAX_HW_QUEUES='many'"):
        Settings({"GPU_MAX_HW_QUEUES": "many"})


def test_log_topics_are_a_mask_or_names():  # DBG-9
    assert Settings({"HIP_DB": "sync+copy"}).topics == Topic.SYNC | Topic.COPY
    assert Settings({"HIP_DB": "0x4", "HIP_TRACE_API": "1"}).topics == Topic.MEM | Topic.API
    with pytest.raises(InvalidValueError, match="'all' is none of"):
        Settings({"HIP_DB": "all"})


def test_variables_are_read_once_and_can_be_printed():  # DBG-1
    script = """
        import os
        import anyhip as hip
        from anyhip.base.settings import settings
        hip.Device()
        os.environ["HIP_MAX_QUEUES"] = "9"
        assert settings().max_queues == 4
    """
    assert "HIP_MAX_QUEUES=4\n" in run_python(script, HIP_PRINT_ENV="1", HIP_MAX_QUEUES="4").stderr
