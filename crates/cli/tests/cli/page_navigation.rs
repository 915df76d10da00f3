//! Finding one's way in the viewer.

use serde_json::json;

use crate::browser::Browser;
use crate::page::open;
use crate::recording::{calls, result, said, turns};

/// The call, the list, the search and the record that are on display.
fn view(browser: &mut Browser) -> String {
    let script = "[chart.ariaValueNow, document.querySelector('[aria-pressed=true]').dataset.filter, \
        search.value, document.querySelector('.line[aria-selected=true] .place')?.textContent].join()";
    browser.eval(script).as_str().unwrap().to_owned()
}

#[test]
#[ignore = "needs chromium"]
fn a_call_and_a_record_can_be_linked_reloaded_and_reached_by_back() {
    let (mut browser, _recording) = open(&turns(&[6]), "8000");
    browser.click("#previous-call", 0.5);
    browser.click(".line.result", 0.5);
    assert_eq!(browser.eval("location.hash"), "#call=6&list=shown&record=1.2");
    browser.press("/");
    browser.type_text("finding");
    browser.type_text("_0_3");
    browser.reload();
    assert_eq!(view(&mut browser), "6,all,finding_0_3,1.8");

    browser.navigate("history.back()");
    assert_eq!(view(&mut browser), "6,shown,,1.2");
    browser.navigate("history.go(-2)");
    assert_eq!(view(&mut browser), "7,shown,,1");
    browser.navigate("location.hash = 'call=99&list=nonsense&record=1.4&item=x'");
    assert_eq!(view(&mut browser), "7,all,,1.4");
    browser.assert_quiet();
}

#[test]
#[ignore = "needs chromium"]
fn a_search_finds_markers_places_and_escaped_text() {
    let mut messages = turns(&[40]);
    messages[2]["tool_calls"][0]["function"]["arguments"] =
        r#"{"text": "\u8ba2\u5355\nsecond \\n line"}"#.into();
    let (mut browser, _recording) = open(&messages, "3000");
    let mut search = |words: &str| {
        browser.eval("search.focus(); search.select()");
        browser.type_text(words);
        (browser.texts(".line .kind"), browser.texts("#detail pre"))
    };
    assert_eq!(search("nothing is lost").0, ["marker"]);
    assert!(search("1.42").1[0].starts_with("finding_0_20 "));
    assert_eq!(search("订单").1, ["{\"text\": \"订单\nsecond \\n line\"}"]);

    // The first call has no marker of its own.
    browser.navigate("location.hash = 'call=1&q=nothing+is+lost'");
    assert_eq!(browser.texts(".line .status")[0], "another call");
    browser.click("#detail button", 0.5);
    assert!(browser.texts("#call-summary")[0].contains("folded"));
    browser.assert_quiet();
}

#[test]
#[ignore = "needs chromium"]
fn stepping_shows_what_is_new_and_keeps_a_record_that_was_picked() {
    let (mut browser, _recording) = open(&turns(&[40]), "4000");
    browser.navigate("location.hash = 'call=3'");
    browser.click("#next-call", 0.5);
    assert_eq!(browser.texts(".line.new .place"), ["1.5", "1.6"]);
    assert!(browser.texts("#call-summary")[0].ends_with("2 new since call 3."));
    assert_eq!(view(&mut browser), "4,shown,,1.5");

    browser.click(".line.result", 0.5);
    browser.click("#next-call", 0.5);
    assert_eq!(view(&mut browser), "5,shown,,1.2");
    // It stays open even once it is folded.
    browser.eval("chart.focus()");
    browser.press("End");
    assert!(browser.texts("#detail pre")[0].starts_with("finding_0_0 "));
    assert!(browser.texts("#detail-facts")[0].ends_with("folded"));
    browser.assert_quiet();
}

#[test]
#[ignore = "needs chromium"]
fn a_whole_record_leads_back_to_its_clip_and_can_be_copied() {
    let long = format!("{0}needle {0}", "many words ".repeat(2_000));
    let messages = [said("user", "q"), calls(&["a"]), result("a", &long), said("assistant", "a")];
    let (mut browser, _recording) = open(&messages, "3000");
    browser.click(".line.clipped", 0.5);
    let clip = browser.texts("#detail pre");
    browser.click("#detail button", 0.5);
    assert_eq!(browser.copied_by("#copy"), json!(long));
    assert_eq!(browser.texts("#detail button"), ["Show how this call clipped it"]);
    browser.click("#detail button", 0.5);
    assert!(browser.texts("#detail pre") == clip && !clip[0].contains("needle"));
    browser.assert_quiet();
}

#[test]
#[ignore = "needs chromium"]
fn on_a_narrow_screen_an_opened_record_is_in_view() {
    let (mut browser, _recording) = open(&turns(&[6]), "8000");
    browser.resize(420);
    let is_in_view = "(it => it.top >= 0 && it.top + 40 < innerHeight && it.right <= innerWidth)\
        (document.querySelector('#detail pre').getBoundingClientRect())";
    browser.eval("document.querySelector('.line.result').scrollIntoView({ block: 'end' })");
    browser.click(".line.result", 0.5);
    assert!(browser.texts("#detail pre")[0].starts_with("finding_0_0 "));
    assert_eq!(browser.eval(is_in_view), true);
    assert_eq!(browser.eval("document.documentElement.scrollWidth <= 420"), true);
    let picture = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("viewer-narrow-open.png");
    std::fs::write(picture, browser.screenshot("light")).unwrap();

    browser.click("#close-detail", 0.5);
    assert_eq!(
        browser.eval("getComputedStyle(document.getElementById('detail-card')).position"),
        "static"
    );
    assert_eq!(browser.eval("document.activeElement.id"), "records");
    browser.assert_quiet();
}

#[test]
#[ignore = "needs chromium"]
fn on_a_narrow_screen_the_sheet_leaves_the_search_box_and_the_selected_line_in_view() {
    let (mut browser, _recording) = open(&turns(&[40]), "32000");
    browser.resize(420);
    let uncovered = "['#search', '.line[aria-selected=true]'].map(selector => { \
        const node = document.querySelector(selector), { x, y, height } = node.getBoundingClientRect(); \
        return node.contains(document.elementFromPoint(x + 20, y + height / 2)) }).join()";
    browser.navigate("location.hash = 'record=1.60'");
    assert_eq!(browser.eval(uncovered), "true,true");
    browser.eval("records.focus()");
    browser.press("End");
    assert_eq!(browser.eval(uncovered), "true,true");
    browser.press("Escape");
    browser.eval("scrollTo(0, 0)");
    browser.press("Enter");
    assert_eq!(browser.eval(uncovered), "true,true");
    browser.assert_quiet();
}

#[test]
#[ignore = "needs chromium"]
fn a_link_to_a_missing_record_says_so_and_opens_no_other() {
    let (mut browser, _recording) = open(&turns(&[3]), "8000");
    for (field, named) in [("record=9.99", "record 9.99"), ("item=999", "item 999")] {
        browser.navigate(&format!("location.hash = '{field}'"));
        assert_eq!(browser.texts("#detail"), [format!("This page has no {named}.")]);
        assert_eq!(browser.texts(".line[aria-selected=true]"), [""; 0]);
    }
    browser.click(".line.result", 0.5);
    assert!(browser.texts("#detail pre")[0].starts_with("finding_0_0 "));
    browser.assert_quiet();
}

#[test]
#[ignore = "needs chromium"]
fn after_a_step_the_address_holds_the_record_on_the_screen() {
    let (mut browser, _recording) = open(&turns(&[6]), "8000");
    browser.navigate("location.hash = 'call=3'");
    browser.click("#next-call", 0.5);
    assert_eq!(browser.eval("location.hash"), "#call=4&list=shown&record=1.5");
    browser.reload();
    assert_eq!(view(&mut browser), "4,shown,,1.5");
    // The reader did not pick it, so the next step still shows what is new.
    browser.click("#next-call", 0.5);
    assert_eq!(view(&mut browser), "5,shown,,1.7");
    browser.assert_quiet();
}

#[test]
#[ignore = "needs chromium"]
fn the_shortcuts_of_the_browser_do_not_step_the_chart() {
    let (mut browser, _recording) = open(&turns(&[6]), "8000");
    browser.eval("chart.focus(); addEventListener('keydown', event => window.taken = event.defaultPrevented)");
    browser.press_with_alt("ArrowLeft");
    assert_eq!(browser.eval("[chart.ariaValueNow, taken].join()"), "7,false");
    browser.press("ArrowLeft");
    assert_eq!(browser.eval("[chart.ariaValueNow, taken].join()"), "6,true");
    browser.assert_quiet();
}

#[test]
#[ignore = "needs chromium"]
fn a_search_takes_straight_and_curly_quotes_for_each_other() {
    let messages = [said("user", "I'm \"here\""), said("assistant", "I’m “here”")];
    let (mut browser, _recording) = open(&messages, "8000");
    for words in ["I'm \"here\"", "I’m “here”"] {
        browser.eval("search.focus(); search.select()");
        browser.type_text(words);
        assert_eq!(browser.texts(".line mark"), ["I'm", "\"here\"", "I’m", "“here”"]);
    }
    browser.assert_quiet();
}

#[test]
#[ignore = "needs chromium"]
fn switching_between_a_clip_and_its_whole_keeps_the_place() {
    let long: String = (0..9_000).map(|number| format!("line {number}\n")).collect();
    let messages = [said("user", "q"), calls(&["a"]), result("a", &long), said("assistant", "a")];
    let (mut browser, _recording) = open(&messages, "8000");
    let top_line = "(({ x, y }) => { \
        const { offsetNode, offset } = document.caretPositionFromPoint(x + 16, y + 100); \
        return offsetNode.data.slice(offset).split('\\n')[0] })(detail.getBoundingClientRect())";
    browser.click(".line.clipped", 0.5);
    for (share, start) in [(0.1, "line "), (0.9, "line 89")] {
        browser.eval(&format!("detail.scrollTop = {share} * detail.scrollHeight"));
        let line = browser.eval(top_line);
        assert!(line.as_str().unwrap().starts_with(start), "{line}");
        // To an excerpt of the whole, to all of it, and back to the clip.
        for _ in 0..3 {
            browser.click("#detail button", 0.5);
            assert_eq!(browser.eval(top_line), line);
        }
        assert!(browser.texts("#detail button")[0].starts_with("This is a clip"));
    }
    browser.assert_quiet();
}
