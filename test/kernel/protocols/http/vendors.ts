/** Answers as the real services do, as far as their SDKs need. Every other call gets a copy of itself. */
export function vendorReplies(urls) {
  return ({ method, url, text, headers }, response) => {
    const json = (body, more = {}) =>
      response.writeHead(200, { "content-type": "application/json", ...more }).end(JSON.stringify(body));
    const { pathname, searchParams } = new URL(url, urls.api);
    const page = Number(searchParams.get("page") ?? 1);
    if (pathname.endsWith("/pulls") && method === "GET") {
      const link = `<${urls.api}/repositories/42/pulls?page=${page + 1}>; rel="next"`;
      return json([{ number: page }], page < 3 ? { link } : {});
    }
    if (pathname.endsWith("/releases"))
      return json({ id: 7, upload_url: `${urls.uploads}${pathname}/7/assets{?name,label}` });
    if (pathname.endsWith("/files.getUploadURLExternal")) {
      const body = JSON.stringify({ ok: true, file_id: "F1", upload_url: `${urls.uploads}/upload/v1/abc` });
      return response.setHeader("content-type", "application/json").end(body.replaceAll("/", "\\/"));
    }
    if (pathname.endsWith("/chat.delete")) return json({ ok: false, error: "message_not_found" });
    if (pathname === "/graphql") return json({ data: { echo: JSON.parse(text) } });
    if (text.includes('"stream":true')) {
      const events = ["Hel", "lo"].map((content) => JSON.stringify({ choices: [{ delta: { content } }] }));
      response.setHeader("content-type", "text/event-stream");
      return response.end([...events, "[DONE]"].map((data) => `data: ${data}\n\n`).join(""));
    }
    json({ ok: true, id: "x_1", method, url, text, type: headers["content-type"] });
  };
}
