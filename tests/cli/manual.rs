//! The commands of the README and the manual work. Its examples in Rust are documentation tests of this package.
//!
//! In a block of `sh`, each line that starts with one of [`COMMANDS`] runs, and must print what a comment `# prints …`
//! says. A block whose opening line ends in a file's name is saved as that file.

use std::fs;
use std::path::Path;
use std::process::Command;

use patchpoint_tests::Vm;

const COMMANDS: [&str; 4] = ["vm ", "echo ", "cc ", "rustc "];

/// Gives the number of commands that the page has.
fn follow(page: &Path, root: &Path) -> usize {
    let folder = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(root.join("vm"), folder.path().join("vm")).unwrap();
    let path = format!("{}:{}", Vm::path().parent().unwrap().display(), std::env::var("PATH").unwrap());
    let (text, mut count) = (fs::read_to_string(page).unwrap(), 0);
    for (opening, block) in text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')) {
        if let Some((_, name)) = opening.split_once(' ') {
            fs::write(folder.path().join(name), block).unwrap();
        }
        for line in block.lines().filter(|line| opening == "sh" && COMMANDS.iter().any(|start| line.starts_with(start)))
        {
            let mut shell = Command::new("sh");
            shell.args(["-c", line]).current_dir(&folder).env("PATH", &path).env("XDG_CACHE_HOME", folder.path());
            let output = shell.output().unwrap();
            assert!(output.status.success(), "{line}\n{}", String::from_utf8_lossy(&output.stderr));
            if let Some((_, expected)) = line.split_once("# prints ") {
                assert_eq!(String::from_utf8_lossy(&output.stdout).trim_end(), expected, "{line}");
            }
            count += 1;
        }
    }
    count
}

#[test]
fn every_command_works() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let pages = root.join("docs").read_dir().unwrap().map(|file| file.unwrap().path()).chain([root.join("README.md")]);
    let pages = pages.filter(|page| page.extension().is_some_and(|extension| extension == "md"));
    assert!(pages.map(|page| follow(&page, &root)).sum::<usize>() > 10);
}

#[test]
fn help_has_examples_and_a_shell_completes_options() {
    assert!(Vm::new(["--help"]).run().stdout.contains("Examples:"));
    let script = Vm::new(["completions", "bash"]).run().stdout
        + r#"COMP_WORDS=(vm run --max-t); COMP_CWORD=2; _vm vm --max-t run; echo "${COMPREPLY[@]}""#;
    Vm::from(Command::new("bash")).input(script).run().assert_prints("--max-tier\n");
    for shell in ["zsh", "fish"] {
        assert!(Vm::new(["completions", shell]).run().stdout.contains("max-tier"));
    }
}
