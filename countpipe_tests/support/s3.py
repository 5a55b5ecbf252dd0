"""As much of S3 as MLflow uses, for a loopback server."""

from urllib.parse import parse_qs, unquote, urlsplit
from xml.sax.saxutils import escape


class Bucket:
    def __init__(self):
        self.objects, self.is_refusing = {}, False

    def __call__(self, request):
        address = urlsplit(request.path)
        key = unquote(address.path).lstrip("/").partition("/")[2]
        if self.is_refusing:
            return request.reply(b"<Error><Code>AccessDenied</Code><Message>No</Message></Error>", 403)
        if request.command == "PUT":
            if request.headers["Expect"]:
                request.wfile.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            self.objects[key] = request.rfile.read(int(request.headers["Content-Length"]))
            return request.reply()
        if key:
            return request.reply(self.objects.get(key, b""), 200 if key in self.objects else 404)
        prefix = parse_qs(address.query).get("prefix", [""])[0]
        below = {key.removeprefix(prefix).partition("/")[:2] for key in self.objects if key.startswith(prefix)}
        entries = ""
        for name, is_folder in sorted(below):
            if is_folder:
                entries += f"<CommonPrefixes><Prefix>{escape(prefix + name)}/</Prefix></CommonPrefixes>"
            else:
                size = len(self.objects[prefix + name])
                entries += f"<Contents><Key>{escape(prefix + name)}</Key><Size>{size}</Size></Contents>"
        return request.reply(f"<ListBucketResult>{entries}</ListBucketResult>".encode())
