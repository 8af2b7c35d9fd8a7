//! The server reads only its repository, for only its own pages and clients.

use std::fs;

use super::client::{Response, ServerProcess};
use crate::harness::{Sandbox, project_path};

#[test]
fn unknown_hosts_and_embedding_sites_are_rejected() {
    let sandbox = Sandbox::with_example("ghcn");
    let server = ServerProcess::start(&sandbox, "--allow-host data.example.org");
    for path in ["/", "/assets/app.js", "/api/tables", "/.daybook/root"] {
        let get_status = |headers: &[&str]| server.get_with_headers(path, headers).status;
        for host in ["localhost:9", "127.0.0.1", "[::1]:8420", "Data.Example.org"] {
            assert_eq!(get_status(&[&format!("Host: {host}")]), 200, "{host} {path}");
        }
        for host in ["example.org", "localhost.example.org", "127.0.0.1.example.org", "0.0.0.0", ""]
        {
            assert_eq!(get_status(&[&format!("Host: {host}")]), 403, "{host} {path}");
        }
        assert_eq!(get_status(&["Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: image"]), 403);
        assert_eq!(get_status(&["Sec-Fetch-Site: same-site", "Sec-Fetch-Dest: empty"]), 403);
        assert_eq!(get_status(&["Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: document"]), 200);

        let response = server.get(path);
        let policy = response.get_header("content-security-policy").unwrap();
        assert!(policy.starts_with("default-src 'none';") && !policy.contains("unsafe"));
        assert_eq!(response.get_header("x-content-type-options"), Some("nosniff"));
        assert_eq!(response.get_header("access-control-allow-origin"), None);
    }
}

#[test]
fn only_the_root_file_and_listed_packs_are_served() {
    let sandbox = Sandbox::with_example("ghcn");
    sandbox.run("config author 'Ada <ada@example.org>'").assert_ok();
    sandbox.write("private.txt", "private");
    let unlisted_pack = format!("{}.pack", "0123456789abcdef".repeat(2));
    let packs =
        Vec::from_iter(sandbox.list(".daybook").into_iter().filter(|it| it.ends_with(".pack")));
    sandbox.write(&format!(".daybook/{unlisted_pack}"), "unlisted");
    let server = ServerProcess::start(&sandbox, "");

    let names = sandbox.list(".daybook");
    assert!(names.contains(&"settings.json".to_owned()) && !packs.is_empty());
    for name in names {
        let response = server.get(&format!("/.daybook/{name}"));
        if name == "root" || packs.contains(&name) {
            assert!(response.body == fs::read(sandbox.path(&format!(".daybook/{name}"))).unwrap());
        } else {
            response.assert_error(404, "no such file");
        }
    }
    for path in [
        "/private.txt",
        "/settings.json",
        "/.daybook/",
        "/.daybook/../private.txt",
        "/.daybook/..%2Fprivate.txt",
        "/.daybook/root%00",
        "/assets/../private.txt",
        "/assets/..%2F.daybook%2Fsettings.json",
    ] {
        assert_eq!(server.get(path).status, 404, "{path}");
    }
}

#[test]
fn no_response_has_the_location_of_the_repository_or_of_its_remote() {
    let (origin, reader) = (Sandbox::with_example("ghcn"), Sandbox::new());
    let origin_server = ServerProcess::start(&origin, "");
    reader.run(&format!("clone {} private-clone", origin_server.url)).assert_ok();
    reader.run("-C private-clone cite").assert_stdout_has(origin_server.get_address());
    let clone_directory = reader.path("private-clone");
    let local_server = ServerProcess::start(&reader, &format!("-C {}", clone_directory.display()));
    let remote_server = ServerProcess::start(&reader, &format!("-C {}", origin_server.url));
    let get_checked_status = |server: &ServerProcess, path: &str| {
        let response = server.get(path);
        let body = String::from_utf8_lossy(&response.body);
        for location in ["private-clone", origin_server.get_address()] {
            assert!(!body.contains(location), "{path}: {body}");
        }
        response.status
    };
    for server in [&local_server, &remote_server] {
        for path in ["/api/status", "/api/cite", "/api/cite?bibtex=true"] {
            assert_eq!(get_checked_status(server, path), 200, "{path}");
        }
    }

    let repository_directory = clone_directory.join(".daybook");
    for name in reader.list("private-clone/.daybook") {
        if name.ends_with(".pack") {
            fs::write(repository_directory.join(name), "truncated").unwrap();
        }
    }
    assert_eq!(get_checked_status(&local_server, "/api/history?table=tmin"), 500);
    #[cfg(feature = "sql")]
    assert_ne!(get_checked_status(&local_server, "/api/sql?q=SELECT * FROM history_prcp"), 200);
    fs::remove_dir_all(repository_directory).unwrap();
    assert_eq!(get_checked_status(&local_server, "/api/status"), 500);
    assert_eq!(get_checked_status(&local_server, "/.daybook/root"), 404);
    fs::remove_file(origin.path(".daybook/root")).unwrap();
    assert_eq!(get_checked_status(&remote_server, "/.daybook/root"), 404);
}

#[test]
fn no_request_writes_or_reads_a_file() {
    let sandbox = Sandbox::with_example("ghcn");
    sandbox.write("private.csv", "private\n1\n");
    let read_state = || {
        (
            sandbox.list(""),
            sandbox.list(".daybook"),
            fs::read(sandbox.path(".daybook/root")).unwrap(),
        )
    };
    let (initial_state, server) = (read_state(), ServerProcess::start(&sandbox, ""));
    for (request, status, message) in [
        ("trend?table=tmax&map=map.html", 400, "map is not available over HTTP"),
        ("rainiest?output_directory=report", 400, "output_directory is not available over HTTP"),
        ("rainiest?scan=private.csv", 400, "no parameter"),
        ("tags?name=v2", 400, "no parameter"),
        ("gc", 404, "no operation"),
        ("correct?table=tmax&delete=true", 404, "no operation"),
        #[cfg(feature = "sql")]
        ("sql?q=SELECT 1&memory=1T", 400, "memory is not available over HTTP"),
    ] {
        server.get(&format!("/api/{request}")).assert_error(status, message);
    }
    #[cfg(feature = "sql")]
    for query in [
        "SELECT * FROM 'private.csv'",
        "SELECT * FROM read_csv('private.csv')",
        "CREATE EXTERNAL TABLE t STORED AS CSV LOCATION 'private.csv'",
        "COPY tmax TO 'copy.csv'",
        "DELETE FROM tmax",
    ] {
        let response = server.get(&format!("/api/sql?q={query}"));
        assert!([400, 404].contains(&response.status), "{query}: {}", response.status);
    }
    for method in ["POST", "PUT", "DELETE"] {
        for path in ["/", "/api/tables", "/.daybook/root"] {
            assert_eq!(Response::read(server.send(method, path, &[])).status, 405);
        }
    }
    assert!(read_state() == initial_state);
}

#[test]
fn every_asset_is_embedded_and_revalidated() {
    let sandbox = Sandbox::with_example("ghcn");
    let server = ServerProcess::start(&sandbox, "");
    let assets_directory = project_path("server/assets");
    let mut directories = vec![assets_directory.clone()];
    while let Some(directory) = directories.pop() {
        for path in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                directories.push(path);
                continue;
            }
            let content = fs::read_to_string(&path).unwrap();
            let name = path.strip_prefix(&assets_directory).unwrap().to_str().unwrap();
            let url = format!("/assets/{}", if name.ends_with(".js") { "app.js" } else { name });
            let response = server.get(&url);
            // The bundle omits each module's header comment and imports, which are two paragraphs.
            let paragraphs = Vec::from_iter(content.splitn(3, "\n\n"));
            assert!(response.get_text().contains(paragraphs.last().unwrap()), "{name}");
            let condition = format!("If-None-Match: {}", response.get_header("etag").unwrap());
            assert_eq!(server.get_with_headers(&url, &[&condition]).status, 304);
        }
    }
}

#[test]
fn invalid_options_and_a_used_port_are_reported() {
    let sandbox = Sandbox::with_example("ghcn");
    sandbox.run("serve --timeout 0").assert_usage_error("--timeout: expected more than 0");
    sandbox.run("serve --concurrency 1").assert_usage_error("--concurrency: expected 2 to");
    sandbox.run("serve --allow-host example.org:80").assert_usage_error("--allow-host: expected");
    let server = ServerProcess::start(&sandbox, "");
    let port = server.get_address().rsplit(':').next().unwrap();
    sandbox.run(&format!("serve --port {port}")).assert_error("--port: cannot listen on 127.0.0.1");
    Sandbox::new().run("serve --port 0").assert_error("daybook init");
}
