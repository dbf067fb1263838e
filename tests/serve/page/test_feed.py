from callwright.events import CallProgress, CallRunning, CallStarted, Retrying, TextDelta
from callwright.messages import Call, Message
from callwright.serve.page.feed import MAX_FEED_EVENTS, TurnFeed
from tests.support.markdown_checks import join_text


def create_feed(*events):
    feed = TurnFeed()
    for event in events:
        feed.apply_event(event)
    return feed


def read_text(feed):
    return "".join(join_text(event["blocks"]) for event in feed.read_events(0) if event["kind"] == "text")


def test_feed_replays_latest_state_in_order():
    progress = [CallProgress("a", f"Step {number}") for number in range(5000)]
    feed = create_feed(
        TextDelta("One "), TextDelta("moment."), CallStarted("a", "f"), CallRunning("a", "f", {}), *progress
    )
    text, call = feed.read_events(0)
    assert (join_text(text["blocks"]), call["progress"]["message"]) == ("One moment.", "Step 4999")
    assert feed.read_events(feed.version) == []


def test_feed_over_limit_drops_oldest_events():
    feed = create_feed(*[CallStarted(str(number), "f") for number in range(MAX_FEED_EVENTS + 1)])
    assert [event["id"] for event in feed.read_events(0)] == [str(number + 1) for number in range(MAX_FEED_EVENTS)]


def test_feed_after_correction_withdraws_text_at_once():
    feed = create_feed(TextDelta("Wrong."))
    assert read_text(feed) == "Wrong."
    feed.apply_event(Retrying("unsourced"))
    assert (read_text(feed), feed.get_unstored_text([])) == ("", "")


def test_feed_after_broken_stream_keeps_text_until_retry_has_output():
    feed = create_feed(TextDelta("Half"), Retrying("connection reset", delay=1))
    assert read_text(feed) == "Half"
    assert "connection reset" not in str(feed.read_events(0))
    feed.apply_event(TextDelta("Whole."))
    assert read_text(feed) == "Whole."


def test_unstored_text_excludes_stored_reply():
    feed = create_feed(TextDelta("Checking."), CallStarted("a", "f"))
    assert feed.get_unstored_text([Message("user", "Go.")]) == "Checking."
    stored = [Message("assistant", "Checking.", calls=[Call("a", "f")]), Message("tool", call_id="a")]
    assert feed.get_unstored_text(stored) == ""
