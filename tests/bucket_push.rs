//! Pushes to a mock S3 server.

use daybook_testkit::{MockBucket, Preconditions};

use crate::harness::{CommandOutput, Sandbox};

struct Publisher {
    sandbox: Sandbox,
    server: MockBucket,
}

impl Publisher {
    fn new() -> Self {
        let publisher = Publisher { sandbox: Sandbox::new(), server: MockBucket::start() };
        publisher.import_day(1);
        publisher
    }

    fn import_day(&self, day: u32) {
        self.sandbox.write("2020.csv", format!("ZZC00000001,202001{day:02},PRCP,{day},,,S,\n"));
        self.sandbox.run("import ghcn 2020.csv").assert_ok();
    }

    fn run(&self, line: &str) -> CommandOutput {
        let mut command = self.sandbox.command(line);
        for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("AWS_")) {
            command.env_remove(name);
        }
        CommandOutput::capture(command.envs(self.server.environment()).env("NO_PROXY", "127.0.0.1"))
    }

    fn push(&self) -> CommandOutput {
        self.run("push s3://bucket/rain")
    }
}

#[test]
fn write_to_a_bucket_without_conditional_writes_fails_and_changes_nothing() {
    use Preconditions::{Enforced, IfMatchIgnored, Ignored, NotImplemented};
    for preconditions in [Ignored, IfMatchIgnored, NotImplemented] {
        let publisher = Publisher::new();
        publisher.server.set_preconditions(preconditions);
        publisher.push().assert_error("without conditional writes");
        assert!(publisher.server.objects().keys().all(|key| key.ends_with("/lock")));

        publisher.server.set_preconditions(Enforced);
        publisher.push().assert_ok();
        let expected_objects = publisher.server.objects();
        publisher.server.set_preconditions(preconditions);
        publisher.push().assert_stdout_has("up to date");
        publisher.import_day(2);
        publisher.push().assert_error("without conditional writes");
        publisher.run("-C s3://bucket/rain tag v1").assert_error("without conditional writes");
        assert!(publisher.server.objects() == expected_objects, "{preconditions:?}");
    }
}

#[test]
fn incremental_push_sends_few_requests() {
    let publisher = Publisher::new();
    publisher.push().assert_ok();
    publisher.import_day(2);
    publisher.server.take_requests();
    publisher.push().assert_stdout_has("Pushed 1 revision");
    let requests = publisher.server.take_requests();
    let summary = Vec::from_iter(requests.iter().map(|r| format!("{} {}", r.method, r.path)));
    // Two for the probe, one for the pack and one for the root file.
    assert_eq!(summary.iter().filter(|line| line.starts_with("PUT")).count(), 4, "{summary:#?}");
    assert!(summary.len() <= 10, "{summary:#?}");

    publisher.push().assert_stdout_has("up to date");
    assert!(publisher.server.take_requests().iter().all(|request| request.method == "GET"));
}

#[test]
fn push_succeeds_if_the_response_to_its_root_update_is_lost() {
    let publisher = Publisher::new();
    publisher.push().assert_ok();
    publisher.import_day(2);
    publisher.server.fail_after_next_put("rain/root");
    publisher.push().assert_stdout_has("Pushed 1 revision");
    publisher.run("clone s3://bucket/rain copy").assert_stdout_has("2 days");
}

#[test]
fn repair_restores_the_root_file_and_a_pack_of_a_bucket() {
    let publisher = Publisher::new();
    publisher.import_day(2);
    publisher.push().assert_ok();
    let run_in_bucket = |line: &str| publisher.run(&format!("-C s3://bucket/rain {line}"));
    let expected = run_in_bucket("revisions -r csv").stdout;

    publisher.server.edit_objects(|objects| objects.retain(|key, _| !key.ends_with("/root")));
    let objects = publisher.server.objects();
    publisher.push().assert_error("`daybook repair`");
    assert!(publisher.server.objects() == objects);
    run_in_bucket("repair").assert_stdout_has("Rebuilt the root file");
    run_in_bucket("revisions -r csv").assert_stdout_eq(&expected);

    publisher.server.edit_objects(|objects| {
        objects.iter_mut().find(|(key, _)| key.ends_with(".pack")).unwrap().1[20] ^= 1;
    });
    run_in_bucket("verify").assert_error("`daybook repair`");
    run_in_bucket("repair ./").assert_stdout_has("The repository is repaired");
    run_in_bucket("revisions -r csv").assert_stdout_eq(&expected);
    assert!(publisher.server.objects().keys().any(|key| key.ends_with(".quarantined")));
    publisher.import_day(3);
    publisher.push().assert_ok();
    run_in_bucket("verify").assert_ok();
}

#[test]
fn push_that_compacts_sends_few_requests_and_keeps_a_stale_root_usable() {
    let publisher = Publisher::new();
    let mut stale_root = Vec::new();
    for day in 2..=8 {
        publisher.import_day(day);
        publisher.server.take_requests();
        publisher.push().assert_ok();
        assert!(publisher.server.take_requests().len() <= 30, "day {day}");
        if day == 4 {
            stale_root = publisher.server.objects()["rain/root"].clone();
        }
    }
    publisher.run("-C s3://bucket/rain gc").assert_ok();
    publisher.server.edit_objects(|objects| _ = objects.insert("rain/root".into(), stale_root));
    publisher.run("clone s3://bucket/rain copy").assert_stdout_has("4 days");
}

#[test]
fn push_continues_a_remote_that_has_a_daybook_directory() {
    let publisher = Publisher::new();
    for location in ["s3://bucket/rain", "./www"] {
        publisher.run(&format!("push {location}/.daybook")).assert_ok();
    }
    publisher.import_day(2);
    for (index, location) in ["s3://bucket/rain", "./www"].into_iter().enumerate() {
        publisher.run(&format!("push {location}")).assert_stdout_has("Pushed 1 revision");
        publisher.run(&format!("clone {location} copy{index}")).assert_stdout_has("2 days");
    }
    assert!(publisher.server.objects().keys().all(|key| key.starts_with("rain/.daybook/")));
    assert_eq!(publisher.sandbox.list("www"), [".daybook"]);
}
