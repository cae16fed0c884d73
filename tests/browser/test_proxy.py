"""Every page works behind a proxy that serves Duly under a path, and tells it nothing."""

import httpx2
from playwright.sync_api import expect
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from tests.browser.conftest import ask, button, sign_in
from tests.support import ADMIN_KEY, save, serving_app


def proxy(upstream):
    async def relay(request):
        async with httpx2.AsyncClient() as client:
            url = f"{upstream}/{request.path_params['rest']}?{request.url.query}"
            answer = await client.request(
                request.method, url, headers=request.headers.raw, content=await request.body()
            )
        response = Response(answer.content, answer.status_code)
        response.raw_headers = [pair for pair in answer.headers.raw if pair[0].lower() != b"transfer-encoding"]
        return response

    return Starlette(routes=[Route("/tools/duly/{rest:path}", relay, methods=["GET", "POST", "PATCH", "DELETE"])])


def test_under_a_sub_path(page, server, stack):
    base, missed = stack.enter_context(serving_app(proxy(server))) + "/tools/duly", []
    page.on("response", lambda response: response.status == 404 and missed.append(response.url))
    with sign_in(page, base) as duly:
        save(duly, "I keep bees.")
    page.goto(f"{base}/")
    page.get_by_role("link", name="Memories", exact=True).click()
    page.get_by_role("link", name="I keep bees.").click()
    button(page, "Pin").click()
    expect(page.get_by_text("Updated the memory.")).to_be_visible()

    page.get_by_role("link", name="Playground").click()
    page.wait_for_url(f"{base}/playground")
    button(ask(page, "Hello"), "Not helpful").click()
    expect(page.get_by_text("What should have been different?")).to_be_visible()
    button(page, "Sign out").click()
    page.wait_for_url(f"{base}/console/sign-in")

    page.goto(f"{base}/docs")
    page.get_by_text("Check the credential").click()
    button(page, "Try it out").click()
    with page.expect_request(f"{base}/v1/auth/verify"):
        button(page, "Execute").click()
    assert (
        missed == []
        and httpx2.get(f"{base}/v1/auth/verify", headers={"Authorization": f"Bearer {ADMIN_KEY}"}).is_success
    )
