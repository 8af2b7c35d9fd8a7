//! A real S3 server on loopback: SeaweedFS, if its program `weed_path` is on the `PATH`.

use std::fs;
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

const KEY_ID: &str = "daybook-test-key";
const SECRET: &str = "daybook-test-secret";

/// The port flags of SeaweedFS's servers. This module connects to the first two.
const PORT_FLAGS: [&str; 8] = [
    "s3.port",
    "filer.port",
    "s3.port.grpc",
    "filer.port.grpc",
    "master.port",
    "master.port.grpc",
    "volume.port",
    "volume.port.grpc",
];

/// Serves two empty buckets until dropped: `private`, and `public`, which allows anonymous reads.
/// Startup takes a few seconds, so one test should make several checks.
pub struct S3Server {
    process: Child,
    data_directory: PathBuf,
    port: u16,
}

impl S3Server {
    /// Without SeaweedFS, returns `None` and reports the test as skipped.
    pub fn start() -> Option<Self> {
        let weed_path = crate::find_program("weed")?;
        Some(Self::spawn_and_wait(weed_path).expect("SeaweedFS starts"))
    }

    /// The server's URL.
    pub fn endpoint(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// The environment variables that configure a client for this server, with write access.
    pub fn environment(&self) -> Vec<(&'static str, String)> {
        vec![
            ("AWS_ENDPOINT_URL", self.endpoint()),
            ("AWS_ACCESS_KEY_ID", KEY_ID.to_owned()),
            ("AWS_SECRET_ACCESS_KEY", SECRET.to_owned()),
        ]
    }

    fn spawn_and_wait(weed_path: PathBuf) -> io::Result<Self> {
        let ports = find_free_ports()?;
        let data_directory =
            std::env::temp_dir().join(format!("daybook-s3-{}-{}", std::process::id(), ports[0]));
        fs::create_dir_all(&data_directory)?;
        let identities = format!(
            r#"{{"identities": [
                {{"name": "anonymous", "actions": ["Read:public", "List:public"]}},
                {{"name": "owner", "actions": ["Admin", "Read", "List", "Write"],
                  "credentials": [{{"accessKey": "{KEY_ID}", "secretKey": "{SECRET}"}}]}}]}}"#
        );
        fs::write(data_directory.join("identities.json"), identities)?;
        let process = Command::new(weed_path)
            .current_dir(&data_directory)
            .env_clear()
            .args(["-logtostderr", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"])
            .args([
                "-master.telemetry=false",
                "-master.peers=none",
                "-master.volumeSizeLimitMB=256",
            ])
            .args(["-volume.max=64", "-volume.minFreeSpace=0"])
            .args(["-s3", "-s3.config=identities.json", "-s3.port.iceberg=0"])
            .args(["-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock"])
            .args(PORT_FLAGS.iter().zip(&ports).map(|(flag, port)| format!("-{flag}={port}")))
            .stdout(Stdio::null())
            .stderr(fs::File::create(data_directory.join("log"))?)
            .spawn()?;
        let mut server = Self { process, data_directory, port: ports[0] };
        // A bucket is a directory of the filer, which accepts unsigned requests.
        server.retry_until_success(ports[1], "POST /buckets/private/")?;
        server.retry_until_success(ports[1], "POST /buckets/public/")?;
        server.retry_until_success(ports[0], "GET /public?list-type=2")?;
        Ok(server)
    }

    /// Repeats a request until it succeeds.
    fn retry_until_success(&mut self, port: u16, request: &str) -> io::Result<()> {
        let deadline = Instant::now() + Duration::from_secs(120);
        while !try_request(port, request).unwrap_or(false) {
            if self.process.try_wait()?.is_some() || Instant::now() > deadline {
                let log = fs::read_to_string(self.data_directory.join("log"))?;
                return Err(io::Error::other(format!(
                    "{request} did not succeed; server log:\n{log}"
                )));
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        Ok(())
    }
}

impl Drop for S3Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
        let _ = fs::remove_dir_all(&self.data_directory);
    }
}

fn find_free_ports() -> io::Result<Vec<u16>> {
    let listeners: Vec<_> = PORT_FLAGS.iter().map(|_| TcpListener::bind("127.0.0.1:0")).collect();
    listeners.into_iter().map(|listener| Ok(listener?.local_addr()?.port())).collect()
}

fn try_request(port: u16, request: &str) -> io::Result<bool> {
    let mut stream = TcpStream::connect(("127.0.0.1", port))?;
    stream.set_read_timeout(Some(Duration::from_secs(10)))?;
    write!(stream, "{request} HTTP/1.0\r\nHost: 127.0.0.1:{port}\r\nContent-Length: 0\r\n\r\n")?;
    let mut response = String::new();
    stream.read_to_string(&mut response)?;
    Ok(response.split(' ').nth(1).is_some_and(|status| status.starts_with('2')))
}
