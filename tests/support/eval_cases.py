"""Cases and values for the tests of `callwright.evals`."""

from hypothesis import strategies as st

from callwright.evals.cases import BfclCase

JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["a", "id", "defaults"]), inner),
)


def build_bfcl_case(schema, *accepted, id="parallel_0"):
    function = {"name": "f", "parameters": {"properties": {"a": schema}, "required": []}}
    return BfclCase(id, [], [function], [{"f": {"a": values}} for values in accepted])
