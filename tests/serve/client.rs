//! A server process, and an HTTP client that shows exactly what was sent.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};
use std::time::Duration;

use crate::harness::Sandbox;

/// It only keeps a failing test from hanging.
const READ_TIMEOUT: Duration = Duration::from_secs(120);

/// Killed on drop.
pub struct ServerProcess {
    process: Child,
    pub url: String,
}

impl ServerProcess {
    /// Runs `daybook serve` with `options` on a free port.
    pub fn start(sandbox: &Sandbox, options: &str) -> ServerProcess {
        let mut command = sandbox.command(&format!("serve --port 0 {options}"));
        let mut process = command.stderr(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(process.stderr.as_mut().unwrap()).read_line(&mut line).unwrap();
        let url = line.trim_end().rsplit(' ').next().unwrap().to_owned();
        let server = ServerProcess { process, url };
        assert!(server.url.starts_with("http://127.0.0.1:"), "{line}");
        server
    }

    pub fn get_address(&self) -> &str {
        self.url.trim_prefix("http://").trim_suffix('/')
    }

    /// Sends a request without reading its response. `headers` may replace `Host`.
    pub fn send(&self, method: &str, path: &str, headers: &[&str]) -> TcpStream {
        let mut lines = vec![format!("{method} {} HTTP/1.1", path.replace(' ', "%20"))];
        if !headers.iter().any(|header| header.starts_with("Host:")) {
            lines.push(format!("Host: {}", self.get_address()));
        }
        lines.extend(headers.iter().chain(&["Connection: close", "", ""]).map(ToString::to_string));
        let mut connection = TcpStream::connect(self.get_address()).unwrap();
        connection.set_read_timeout(Some(READ_TIMEOUT)).unwrap();
        connection.write_all(lines.join("\r\n").as_bytes()).unwrap();
        connection
    }

    pub fn get_with_headers(&self, path: &str, headers: &[&str]) -> Response {
        Response::read(self.send("GET", path, headers))
    }

    pub fn get(&self, path: &str) -> Response {
        self.get_with_headers(path, &[])
    }
}

impl Drop for ServerProcess {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

pub struct Response {
    pub status: u16,
    head: String,
    pub body: Vec<u8>,
    /// False if a chunked body lacks its final chunk.
    pub is_complete: bool,
}

impl Response {
    pub fn read(connection: TcpStream) -> Response {
        let (mut reader, mut head) = (BufReader::new(connection), String::new());
        while !head.ends_with("\r\n\r\n") {
            assert_ne!(reader.read_line(&mut head).unwrap(), 0, "the headers end early: {head}");
        }
        let status = head.split(' ').nth(1).unwrap().parse().unwrap();
        let mut response = Response { status, head, body: Vec::new(), is_complete: true };
        if response.get_header("transfer-encoding") == Some("chunked") {
            response.is_complete = read_chunks(&mut reader, &mut response.body).is_some();
        } else {
            reader.read_to_end(&mut response.body).unwrap();
        }
        response
    }

    pub fn get_header(&self, name: &str) -> Option<&str> {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    /// Asserts a complete response with status 200, and returns its body.
    #[track_caller]
    pub fn get_text(&self) -> &str {
        let text = str::from_utf8(&self.body).unwrap();
        assert!(self.status == 200 && self.is_complete, "{}{text:.2000}", self.head);
        text
    }

    #[track_caller]
    pub fn parse_json(&self) -> serde_json::Value {
        serde_json::from_str(self.get_text()).unwrap()
    }

    /// Asserts the status, and that the error's message contains `substring`.
    #[track_caller]
    pub fn assert_error(&self, status: u16, substring: &str) {
        let body: serde_json::Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let message = body["error"]["message"].as_str().unwrap_or_default();
        assert!(self.status == status && message.contains(substring), "{}{body}", self.head);
    }
}

fn read_chunks(reader: &mut impl BufRead, body: &mut Vec<u8>) -> Option<()> {
    loop {
        let mut line = String::new();
        reader.read_line(&mut line).ok()?;
        let size = usize::from_str_radix(line.trim_end(), 16).ok()?;
        let mut chunk = vec![0; size + "\r\n".len()];
        reader.read_exact(&mut chunk).ok()?;
        body.extend(&chunk[..size]);
        if size == 0 {
            return Some(());
        }
    }
}
