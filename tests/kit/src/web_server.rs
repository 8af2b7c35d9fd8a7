//! Real web servers on loopback: nginx, and Python's, which ignores `Range`.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

/// Serves a directory until dropped.
pub struct WebServer {
    process: Child,
    port: u16,
}

impl WebServer {
    /// Starts `python3 -m http.server`. Without Python, returns `None` and reports the test as
    /// skipped.
    pub fn start_python(root: &Path) -> Option<Self> {
        let (mut command, port) = (Command::new(crate::find_program("python3")?), find_free_port());
        command.args(["-m", "http.server", "--bind", "127.0.0.1", &port.to_string()]);
        Some(Self::spawn_and_wait(command.current_dir(root), port))
    }

    /// Starts nginx, with its own files in `temp_directory`. Without nginx, returns `None` and reports the
    /// test as skipped.
    pub fn start_nginx(root: &Path, temp_directory: &Path) -> Option<Self> {
        let (mut command, port) = (Command::new(crate::find_program("nginx")?), find_free_port());
        let temp_paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
        let temp_paths = temp_paths.map(|kind| format!("{kind}_temp_path {kind};")).concat();
        let configuration = format!(
            "daemon off; master_process off; pid pid; events {{}}
             http {{ access_log off; {temp_paths} server {{ listen 127.0.0.1:{port}; root {root:?}; }} }}"
        );
        fs::create_dir_all(temp_directory).expect("a writable directory");
        fs::write(temp_directory.join("nginx.conf"), configuration).expect("a writable directory");
        command.arg("-p").arg(temp_directory).args(["-c", "nginx.conf", "-e", "stderr"]);
        Some(Self::spawn_and_wait(&mut command, port))
    }

    /// Returns the URL of `path`, which has no leading slash.
    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}/{path}", self.port)
    }

    fn spawn_and_wait(command: &mut Command, port: u16) -> Self {
        let process = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let mut server = Self { process: process.expect("the server starts"), port };
        let deadline = Instant::now() + Duration::from_secs(60);
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            let is_running = matches!(server.process.try_wait(), Ok(None));
            assert!(
                is_running && Instant::now() < deadline,
                "{command:?} is not listening on port {port}"
            );
            std::thread::sleep(Duration::from_millis(20));
        }
        server
    }
}

impl Drop for WebServer {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn find_free_port() -> u16 {
    let address = TcpListener::bind("127.0.0.1:0").and_then(|listener| listener.local_addr());
    address.expect("a free port on loopback").port()
}
