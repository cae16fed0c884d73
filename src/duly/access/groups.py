"""Groups, as the API describes them."""

from duly.engine.call import Call
from duly.schema import results as r
from duly.schema.config import Group
from duly.schema.records import derived_id
from duly.schema.requests.admin import GroupByName
from duly.schema.requests.base import Request


def group_id(project_id: str, name: str) -> str:
    return derived_id(project_id, name)


def _describe(call: Call, name: str, group: Group) -> r.GroupInfo:
    identity, topics = group_id(call.project_id, name), group.topics
    return r.GroupInfo(
        group_id=identity,
        name=name,
        scoping=r.Scoping(
            user_scoped=any(topic.user_scoped for topic in topics.values()), scope_properties=group.property_names
        ),
        chips=[r.ChipOption(name=key, label=chip.label) for key, chip in call.config.chips_of(name).items()],
        topics=[
            r.TopicInfo(
                topic_id=derived_id(identity, topic_name),
                topic_name=topic_name,
                is_bounded=topic.bounded,
                scoping=r.Scoping(user_scoped=topic.user_scoped, scope_properties=topic.properties),
                **topic.model_dump(include={"description", "always", "gated", "protected", "strict"}),
            )
            for topic_name, topic in topics.items()
        ],
    )


def list_groups(call: Call, request: Request) -> r.GroupList:
    return r.GroupList(groups=[_describe(call, name, group) for name, group in call.config.groups.items()])


def get_group(call: Call, request: GroupByName) -> r.GroupInfo:
    return _describe(call, request.name, call.config.group(request.name))
