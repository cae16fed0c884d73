"""What a recall may read. One team's or repository's shared memories never reach a recall that does not name it."""

from duly.engine.view import View
from duly.memories.reading import readable
from duly.schema.records import SHARED
from duly.schema.requests.loop import Recall
from duly.schema.scope import Selection


def selection_of(view: View, request: Recall) -> Selection:
    topics = view.group.topics
    return {
        name: values
        for name, values in readable(view, request).items()
        if topics[name].user_scoped or set(topics[name].properties) <= set(values)
    }


def taught_elsewhere(view: View, request: Recall, selection: Selection) -> set[str]:
    """The lessons that took a property from their receipt, where this recall has another value or none."""
    if not view.index(SHARED).position:
        return set()
    topics, places = view.group.topics, set(view.group.place_properties)
    narrowed = {n: values for n, values in selection.items() if topics[n].gated and places - set(topics[n].properties)}
    return {
        lesson.id
        for lesson in (view.index(SHARED).members(narrowed) if narrowed else ())
        if not lesson.properties.items() <= (request.properties | narrowed[lesson.topic]).items()
    }


def warnings(view: View, request: Recall) -> list[str]:
    group = view.group
    found = [f'No topic has the property "{key}".' for key in request.properties if key not in group.property_names]
    wanted = [topic if isinstance(topic, str) else topic.name for topic in request.topics or group.topics]
    for name in wanted:
        topic = group.topics[name]
        closed = topic.properties and (not topic.user_scoped or (topic.strict and view.user_id))
        missing = [key for key in topic.properties if request.properties.get(key) is None] if closed else ()
        if missing and name not in selection_of(view, request):
            found.append(f'The topic "{name}" is left out, because the recall lacks the property "{missing[0]}".')
    return found
