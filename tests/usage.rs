//! Hints, exit codes and completions.

use std::process::Command;

use daybook_testkit::find_program;

use crate::harness::{CommandOutput, Sandbox};

#[test]
fn usage_error_exits_with_2() {
    let sandbox = Sandbox::new();
    sandbox.run("").assert_usage_error("Usage: daybook");
    sandbox.run("completion bash").assert_usage_error("completions");
}

#[test]
fn errors_print_specific_hints() {
    let sandbox = Sandbox::with_example("ghcn");
    sandbox.run("checkout main").assert_error("`daybook switch`");
    let out_of_range = "correct tmax --station XAC00000001 --day 2030-01-01 --set value=1 -m why";
    sandbox.run(out_of_range).assert_error("--add makes the row");
    sandbox.run(&format!("{out_of_range} --add")).assert_ok();
    assert!(!sandbox.run("clone nowhere").assert_error("check the address").stderr.contains("-C"));
}

#[test]
fn dash_output_writes_to_stdout() {
    let sandbox = Sandbox::with_example("ghcn");
    sandbox.run("log -n 1 -r csv -o -").assert_stdout_has(",2024-02-29,");
    assert_eq!(sandbox.list(""), [".daybook"]);
}

#[test]
fn completions_supports_every_shell() {
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        Sandbox::new()
            .run(&format!("completions {shell}"))
            .assert_stdout_has("rainiest")
            .assert_stdout_has("min-coverage");
    }
}

#[test]
fn bash_completes_commands_options_and_values() {
    let Some(bash) = find_program("bash") else { return };
    let script = r#"source <("$0" completions bash)
        COMP_WORDS=(daybook "$@") COMP_CWORD=$#
        _daybook daybook "${COMP_WORDS[$#]}" "${COMP_WORDS[$# - 1]}"
        echo "${COMPREPLY[*]}""#;
    for (input, expected) in [
        ("hist", "history\n"),
        ("import ghcn --rep", "--replace\n"),
        ("show prcp -r p", "parquet\n"),
    ] {
        let mut shell = Command::new(&bash);
        shell.args(["-c", script, env!("CARGO_BIN_EXE_daybook")]).args(input.split(' '));
        CommandOutput::capture(&mut shell).assert_stdout_eq(expected);
    }
}

#[test]
fn closed_pipe_exits_with_0_and_no_message() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = Sandbox::new().command("completions zsh").stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}
