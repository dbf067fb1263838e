from callwright import Message
from callwright.serve.provider_state import ProviderStateCache

PROMPT = Message("user", "Go.")


def save_reply(cache, text, state_size=10_000):
    reply = Message("assistant", text, state={"signature": "x" * state_size})
    cache.save_reply([reply], PROMPT, "ada", has_call_ids=True)


def has_state(cache, text):
    return bool(cache.restore_history([PROMPT, Message("assistant", text)], "ada")[-1].state)


def test_cache_when_full_evicts_least_recently_used():
    cache = ProviderStateCache(max_bytes=30_000)
    for text in "aab":
        save_reply(cache, text)
    assert has_state(cache, "a")
    save_reply(cache, "c")
    assert [has_state(cache, text) for text in "abc"] == [True, False, True]


def test_reply_larger_than_cache_is_skipped_and_evicts_nothing():
    cache = ProviderStateCache(max_bytes=30_000)
    save_reply(cache, "a")
    save_reply(cache, "b", state_size=30_000)
    assert [has_state(cache, text) for text in "ab"] == [True, False]
