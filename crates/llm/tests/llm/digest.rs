//! What a marker says of the folded steps.

use foldback_llm::schema::Conversation;
use foldback_llm::{Policy, PromptItem};
use serde_json::json;

use crate::fixtures::*;

fn bash(conversation: &mut Conversation, said: &str, command: &str, printed: &str) {
    act(conversation, said, "bash", &json!({ "command": command }), printed);
}

/// The markers once `conversation` has gone on for `folds` folds with routine steps.
fn after_folds(mut conversation: Conversation, folds: usize) -> String {
    let (policy, mut seen) = (Policy::budget(5_000), 0);
    for number in 0.. {
        let built = advance(&mut conversation, &policy);
        seen += usize::from(built.report.is_some());
        if seen == folds {
            let tells_of_folded_steps = |item: &&PromptItem| match item {
                PromptItem::Assistant(reply) => reply.is_answer(),
                other => matches!(other, PromptItem::Marker(_)),
            };
            let told = built.prompt.items().iter().filter(tells_of_folded_steps).map(text_of);
            return told.collect::<Vec<_>>().join("\n");
        }
        let said = format!("Let me look at part {number}.");
        bash(
            &mut conversation,
            &said,
            &format!("cat part_{number}.txt"),
            &format!("part {number}\n{}", prose(600)),
        );
    }
    unreachable!()
}

fn investigation(speaks: bool) -> Conversation {
    let said = |text| if speaks { text } else { "" };
    let mut conversation = asked("The server ignores its port setting.");
    let traceback = "Exit code: 1\nTraceback (most recent call last):\n  File \"app/main.py\", line 9, in <module>\n    serve(config)\nKeyError: 'port'\n";
    bash(
        &mut conversation,
        said("Let me reproduce it."),
        "cat > repro.py << 'EOF'\nimport app\napp.main()\nEOF\npython repro.py 2>&1",
        traceback,
    );
    bash(
        &mut conversation,
        said("Good! The problem is that `load_config` upper-cases its keys. Let me try a default."),
        "cd /srv && sed -i 's/\\[.port.\\]/.get(\"port\", 80)/' app/main.py",
        "",
    );
    bash(
        &mut conversation,
        said("That only hides it, so I'll revert."),
        "git checkout app/main.py",
        "Updated 1 path from the index",
    );
    let edit = json!({ "path": "app/config.py", "old_str": "def load_config():\n    key = key.upper()", "new_str": "def load_config():\n    key = key.lower()" });
    act(
        &mut conversation,
        said("I'll lower-case them instead."),
        "edit_file",
        &edit,
        "The file was edited.",
    );
    bash(
        &mut conversation,
        "",
        "python -m unittest tests.test_config",
        &format!("{}Ran 14 tests in 0.2s\n\nOK\n", prose(200)),
    );
    conversation
}

#[test]
fn it_says_what_was_concluded_what_was_done_and_how_it_ended() {
    insta::assert_snapshot!(after_folds(investigation(true), 1));
}

#[test]
fn early_findings_and_changes_outlast_ten_folds_of_routine() {
    let digest = after_folds(investigation(true), 12);
    let facts = [
        "KeyError: 'port'",
        "load_config upper-cases its keys",
        "git checkout app/main.py",
        "+key = key.lower()",
        "Ran 14 tests in 0.2s, OK",
    ];
    let places =
        facts.map(|fact| digest.find(fact).unwrap_or_else(|| panic!("no {fact:?} in {digest}")));
    assert!(places.is_sorted());
}

#[test]
fn it_works_from_calls_and_results_alone() {
    let digest = after_folds(investigation(false), 3);
    for fact in [
        "$ python repro.py => KeyError: 'port'",
        "#5 -> $ git checkout app/main.py",
        "+key = key.lower() -key = key.upper()",
        "14 tests",
    ] {
        assert!(digest.contains(fact), "no {fact:?} in {digest}");
    }
}

#[test]
fn it_keeps_a_chinese_conclusion() {
    let mut conversation = asked("服务器忽略了端口设置。");
    bash(
        &mut conversation,
        "好的！问题在于 load_config 把键名转成了大写。让我再看看别的文件。",
        "ls",
        "app",
    );
    for number in 0..200 {
        bash(
            &mut conversation,
            "让我继续查看下一个文件。",
            &format!("cat 文件{number}.txt"),
            &format!("第{number}页的内容"),
        );
    }
    let digest = after_folds(conversation, 12);
    assert!(digest.contains("#1 问题在于 load_config 把键名转成了大写。"), "{digest}");
}

#[test]
fn it_keeps_the_ids_and_the_answers_of_a_support_conversation() {
    let mut conversation = asked("Where is my kettle?");
    let item = |name, id| json!({ "name": name, "item_id": id, "options": { "colour": "white", "size": "two litres" }, "price": 59.5 });
    let order = json!({ "order_id": "W4410", "status": "pending", "items": [item("Kettle", "7731"), item("Toaster", "8842")], "paid_with": { "id": "card_903" } });
    act(
        &mut conversation,
        "",
        "get_order",
        &json!({ "email": "ann@example.com" }),
        &order.to_string(),
    );
    answer_and_ask(&mut conversation, "It ships on Friday. Anything else?", "Cancel the toaster.");
    act(
        &mut conversation,
        "",
        "cancel_item",
        &json!({ "item_id": "8842" }),
        r#"{"refund_id":"R-17"}"#,
    );
    answer_and_ask(&mut conversation, "You get 59.50 back.", "Thanks. Now read my manuals.");
    let digest = after_folds(conversation, 5);
    for fact in [
        "order_id:W4410",
        "item_id:7731",
        "card_903",
        "It ships on Friday.",
        "cancel_item(8842) => {refund_id:R-17}",
        "59.50 back",
    ] {
        assert!(digest.contains(fact), "no {fact:?} in {digest}");
    }
}

#[test]
fn a_failure_that_repeats_is_told_once() {
    let mut conversation = asked("q");
    (0..20).for_each(|_| bash(&mut conversation, "", "make check", "Error: the linker is missing"));
    assert_eq!(after_folds(conversation, 1).matches("the linker is missing").count(), 1);
}

#[test]
fn an_error_in_a_log_that_was_read_is_kept() {
    let mut conversation = asked("q");
    let log = format!("{0}error: the disk is full\n{0}", prose(200));
    act(&mut conversation, "", "read_log", &json!({ "day": 3 }), &log);
    assert!(
        after_folds(conversation, 3).contains("#1 -> read_log(day=3) => error: the disk is full")
    );
}

#[test]
fn it_quotes_no_files_first_lines() {
    let mut conversation = asked("q");
    let source = "from __future__ import annotations\nimport io\n\nLIMIT = 3\n";
    bash(&mut conversation, "", "cat src/a.py", source);
    bash(&mut conversation, "", "cd src && ls && sed -n '1,80p' b.py", source);
    act(&mut conversation, "", "Read", &json!({ "file_path": "Makefile" }), source);
    act(&mut conversation, "", "view_order", &json!({ "id": 7 }), "Order 7\nShips on Friday");
    let digest = after_folds(conversation, 1);
    assert!(
        digest.contains("#1 -> $ cat src/a.py\n") && digest.contains("Ships on Friday"),
        "{digest}"
    );
    assert!(!digest.contains("import"), "{digest}");
}

#[test]
fn an_edit_is_a_change_whatever_the_file_is_called() {
    for path in ["checkout.py", "validators.py", "prefix.rs", "check_digits.py", "/tmp/a/b.py"] {
        let mut conversation = asked("q");
        let edit = json!({ "path": path, "old_string": "limit = 12", "new_string": "limit = 48" });
        act(&mut conversation, "", "edit_file", &edit, "Edited.");
        bash(&mut conversation, "", "cat > checkout.py << EOF\ntotal = 7\nEOF", "");
        let digest = after_folds(conversation, 3);
        assert!(digest.contains("+limit = 48") && digest.contains("+total = 7"), "{digest}");
    }
}

#[test]
fn a_finished_turn_keeps_its_cause_and_its_changes_unless_its_answer_says_nothing() {
    let digest_after = |answer| {
        let mut conversation = investigation(true);
        answer_and_ask(&mut conversation, answer, "Now read the parts.");
        after_folds(conversation, 1)
    };
    let digest = digest_after(
        "The server now reads its port from the settings, in any case of letters, and all 14 tests pass.",
    );
    assert!(
        digest.contains("upper-cases its keys") && digest.contains("+key = key.lower()"),
        "{digest}"
    );
    assert!(!digest.contains("KeyError") && !digest.contains("unittest"), "{digest}");
    assert!(digest_after("Done.").contains("KeyError"));
}

#[test]
fn a_rule_at_the_end_of_a_message_too_long_to_keep_is_quoted() {
    let mut conversation = asked("Hello.");
    let long = format!("{}That is the log. Never touch bay 9.", prose(2_500));
    answer_and_ask(&mut conversation, "Hello.", long.as_str());
    answer_and_ask(&mut conversation, "I see.", "Now read the parts.");
    assert!(after_folds(conversation, 3).contains("(user: Never touch bay 9.)"));
}
