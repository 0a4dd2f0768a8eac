//! The pages of `vm report` and `vm explain`, in a browser. These tests need `chromium`, and run with `--ignored`.

use std::process::Command;

use patchpoint_tests::Vm;
use serde_json::{Value, json};

use crate::example;

/// Closes a script, opens a comment, and would run code if it were read as markup.
const MARKUP: &str = "</script><!--<img src=x onerror=alert(1)>&amp;";

const HELPERS: &str = r#"
    const all = (selector, root = document) => [...root.querySelectorAll(selector)];
    const texts = (selector, root) => all(selector, root).map((it) => it.textContent.trim());
    const stage = (title) => all(".stages section").find((it) => it.firstChild.firstChild.textContent === title);
    const line = (title, part) => all(".line", stage(title)).find((it) => it.textContent.includes(part));
    const follow = (link) => new Promise((done) => { addEventListener("hashchange", done); link.click(); });
"#;

/// Has `vm` write a page, runs the body of an async function in that, and gives what it returns.
fn visit(arguments: &[&str], input: &str, body: &str) -> Value {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("page.html");
    let run = Vm::new([arguments[0], &format!("--html={}", page.display())]).args(&arguments[1..]).input(input).run();
    assert_eq!(run.status, 0, "{run:?}");
    let script = format!(
        r#"<script>{{ {HELPERS} (async () => {{ {body} }})().catch((error) => ({{ error: error.stack }})).then((result) =>
            document.documentElement.replaceChildren("RESULT" + [...new TextEncoder().encode(JSON.stringify(result))])); }}</script>"#
    );
    std::fs::write(&page, std::fs::read_to_string(&page).unwrap() + &script).unwrap();

    let mut browser = Command::new("chromium");
    browser.args(["--headless", "--no-sandbox", "--disable-gpu", "--window-size=1400,900", "--dump-dom"]);
    browser.args([
        "--virtual-time-budget=10000",
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND",
    ]);
    let output = browser.arg(format!("--user-data-dir={}", folder.path().display())).arg(&page).output().unwrap();
    let dom = String::from_utf8(output.stdout).unwrap();
    let bytes = dom.split_once("RESULT").and_then(|(_, rest)| rest.split_once('<')).unwrap().0;
    serde_json::from_slice(&bytes.split(',').map(|byte| byte.parse().unwrap()).collect::<Vec<u8>>()).unwrap()
}

#[test]
#[ignore = "needs Chromium"]
fn the_report_sorts_by_any_column_and_a_row_leads_to_its_view() {
    let body = r##"
        const heading = (column) => all("#functions thead tr")[1].cells[column];
        const orders = [0, 0, 7, 7].map((column) => (heading(column).click(), texts("#functions tbody a").join()));
        await follow(all("#functions a").find((link) => link.textContent === "mark"));
        const open = all(".stages .open > button").map((it) => it.textContent);
        return [orders, texts("#view h2")[0].split(" ")[0], open, line("source", "def mark") !== undefined];"##;
    let [down, up] = ["solutions,mark", "mark,solutions"];
    assert_eq!(
        visit(&["report", "--runs=2", "--max-tier=1", &example("queens")], "", body),
        json!([[up, down, down, up], "mark", ["source", "bytecode, SSA", "bytecode, no SSA"], true])
    );
}

#[test]
#[ignore = "needs Chromium"]
fn a_line_or_a_value_is_marked_in_every_stage() {
    let body = r#"
        const first = all(".stages .open > button")[0].textContent;
        line("source", "row + 1").click();
        const closed = texts(".found", stage("decode"))[0] > 0 && !stage("decode").classList.contains("open");
        all(".tools button")[0].click();
        const has = (section) => texts(".line.marked", section).some((text) => /call|solutions/.test(text));
        const everywhere = all(".stages section").every(has);
        const elsewhere = line("bytecode", "call mark").classList.contains("marked");

        const value = line("decode", "= call[").querySelector("span");
        value.click();
        const marked = new Set(texts("span.marked"));
        const stages = all(".stages section").filter((section) => section.querySelector("span.marked")).length;
        return [first, closed, everywhere, elsewhere, [...marked].join() === value.textContent, stages > 3];"#;
    assert_eq!(
        visit(
            &["explain", "--function=solutions", "--max-tier=1", "--disable-pass=inlining", &example("queens")],
            "",
            body
        ),
        json!(["source", true, true, false, true, true])
    );
}

#[test]
#[ignore = "needs Chromium"]
fn names_that_look_like_markup_stay_text() {
    let text = format!(
        r#"(module (global $"{MARKUP}" (mut i32) (i32.const 0))
          (func $"{MARKUP}" (export "_start") (local $"{MARKUP}" i32)
            (local.set 0 (global.get 0)) (global.set 0 (i32.add (local.get 0) (i32.const 1)))))"#
    );
    let body = r##"
        all(".tools button")[0].click();
        const details = document.querySelector("#view details");
        await new Promise((done) => { details.addEventListener("toggle", done); details.open = true; });
        const comment = line("stack code", "global.get").querySelector("i").textContent;
        return [all("img").length, texts("h1, #view h2").pop(), comment, texts(".words td")[1]];"##;
    let [report, explanation] = [&["report", "--runs=2", "--eager", "-"][..], &["explain", "--function=0", "-"]]
        .map(|arguments| visit(arguments, &text, body));
    assert_eq!(report, json!([0, MARKUP, format!("  ; {MARKUP}"), MARKUP]));
    assert_eq!(explanation, json!([0, format!("{MARKUP} (function 0)"), format!("  ; {MARKUP}"), MARKUP]));
}
