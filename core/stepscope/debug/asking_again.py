"""Goes back to where a request was open, so that it can be answered differently."""

from stepscope.debug.debugger import Debugger
from stepscope.debug.navigation.catalog import Catalog
from stepscope.debug.review.answer_history import AnswerPlace, place_of_answer, same_questions
from stepscope.errors import StepscopeError
from stepscope.history.effects import ReuseOptions, doubt_slots
from stepscope.history.records import Redo
from stepscope.history.requests import StoredRequest, store_answer_record
from stepscope.runtime.calls.in_doubt import RETRY
from stepscope.values.display import counted


def check_can_ask_again(debugger: Debugger, request: StoredRequest) -> AnswerPlace:
    """Raise StepscopeError with the reason, as far as it can be told without running code."""
    history = debugger.history
    if history.is_read_only:
        raise StepscopeError(f"{history.store} is read-only. Open a copy that can be written to.")
    place = place_of_answer(history.catalog, request)
    debugger.load_consent.target_for(request.run)
    return place


async def ask_again(debugger: Debugger, request: StoredRequest) -> StoredRequest:
    """Fork where the request was open, and return it as the new branch asks it. The run's code must be loaded.

    The other requests that were open there get their answers again. Nothing goes on until this one is answered.
    """
    history = debugger.history
    debugger.workflow.check_not_busy()
    history.refresh()
    place = check_can_ask_again(debugger, request)
    siblings = _siblings(history.catalog, request, place)
    with debugger.answers.runs.holding():
        await _fork(debugger, request, place)
        notice = debugger.notices.current
        carried = await _carry_over(debugger, siblings)
        if request.record.call:  # only taking the step again raises the doubt
            await debugger.execution.drive(1)
            carried += await _carry_over(debugger, siblings)
        debugger.answers.runs.note_opened()
    asked = next((each for each in _open_requests(debugger) if _key(each) == _key(request)), None)
    if asked is None:
        raise StepscopeError(f"The run has gone back, but {request.record.port} has not asked again. Continue it (F5).")
    if notice is not None:
        text = notice.text
        if not debugger.answers.runs.is_debugging():  # a reviewer has no use for which objects it has
            text = (
                f"{history.catalog.run_title(asked.run)} has gone back to step {place.checkpoint.step:,}, to ask again."
            )
        debugger.notices.post(notice.kind, text, *_remarks(debugger, request, asked, carried), *notice.details)
    return asked


def _key(request: StoredRequest) -> str:
    """What tells a request from the others of its step, even from an equal one, on any branch."""
    return request.record.call or request.record.slot


def _siblings(catalog: Catalog, request: StoredRequest, place: AnswerPlace) -> dict[str, StoredRequest]:
    """The other requests that were open with this one, each as it was last asked."""
    branch = f"{place.segment.subject}-"
    own = [catalog.requests.get(branch + slot) for slot in place.checkpoint.document["requests"]]
    if request.record.call:
        doubts = branch + doubt_slots(place.checkpoint.step)
        own += [each for id, each in catalog.requests.items() if id.startswith(doubts)]
    return {_key(each): _last_asked(catalog, each) for each in own if each and _key(each) != _key(request)}


def _last_asked(catalog: Catalog, request: StoredRequest) -> StoredRequest:
    """A person may have answered it differently since."""
    for other in same_questions(catalog, request):
        if other.id == request.id or other.answer is None or not other.answer.closed:
            return other
    return request


async def _fork(debugger: Debugger, request: StoredRequest, place: AnswerPlace) -> None:
    """A run that has not ended goes back itself, as beside a new run it would leave its requests waiting twice."""
    run = request.run
    has_more_to_do = not place.is_taken or debugger.history.catalog.open_requests_of(run)
    if has_more_to_do and debugger.answers.needs_resuming(run):
        await debugger.answers.runs.open(run)
    doubted = (request.record.call,) if request.record.call else ()
    await debugger.workflow.fork(place.checkpoint.id, ReuseOptions(Redo(doubted=doubted)))


def _open_requests(debugger: Debugger) -> list[StoredRequest]:
    live = debugger.workflow.live
    return debugger.history.catalog.open_requests_of(live.run) if live else []


async def _carry_over(debugger: Debugger, siblings: dict[str, StoredRequest]) -> int:
    """Returns how many of the reopened requests got an answer."""
    count = 0
    for reopened in _open_requests(debugger):
        sibling = siblings.get(_key(reopened))
        answer = sibling.copy_of_answer() if sibling else None
        # Leave to make a call in doubt was given for one time only.
        if answer is not None and not (reopened.record.call and answer.value == RETRY):
            store_answer_record(debugger.history.catalog.record_store, reopened, answer)
            count += 1
    if count:
        await debugger.workflow.take_in_answers()
    return count


def _remarks(debugger: Debugger, old: StoredRequest, new: StoredRequest, carried: int) -> list[str]:
    catalog = debugger.history.catalog
    if new.run == old.run:
        remarks = ["The earlier answer, and all that followed it, stay in the history as a branch."]
    elif debugger.answers.runs.is_owned_elsewhere(old.run):
        remarks = [f"{catalog.run_title(old.run)} goes on in its own process, with the earlier answer."]
    else:
        remarks = [f"{catalog.run_title(old.run)} stays as it is, with the earlier answer."]
    if carried:
        remarks.append(f"Carried over to the new branch: {counted(carried, 'other answer')}.")
    return remarks
