"""The built-in dialects, as rows of data and the few functions that write their text."""

from . import chatml, deepseek, gemma, harmony, llama, mistral, others, read_only

# Where dialects share an opener, the first is the default.
BUILTIN_DIALECTS = tuple(
    dialect
    for family in (chatml, llama, mistral, harmony, gemma, deepseek, others, read_only)
    for dialect in family.DIALECTS
)
