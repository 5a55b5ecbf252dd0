import { find, setText, showText } from "../dom.js";
import { notify } from "../notices.js";
import { sentence, several } from "../words.js";

const TONES = {
  idle: "soft",
  running: "soft",
  better: "callout good",
  undecided: "callout",
  not_better: "callout",
  failed: "callout bad",
};

/** @param {import("../editor.js").Editor} editor */
export function setUpLearning(editor) {
  const { session, outbox } = editor;
  const [learn, report] = [find("#learn", HTMLButtonElement), find("#report", HTMLAnchorElement)];
  learn.onclick = () => {
    learn.disabled = true;
    session.request(session.api.learn);
  };
  find("#stop-learning").onclick = () => session.request(session.api.stopLearning);
  report.href = session.api.url("report");

  let wasRunning = false;
  function render() {
    const { status, message, detail, share_done: value, has_report: hasReport } = session.state.learning;
    const [checked, isRunning] = [session.numberWith("checked"), status === "running"];
    const invitation = checked
      ? "It trains a counter on your checked photos, then counts the others again."
      : "Check one photo, and it can start to learn from you.";
    find("#learning").hidden = !session.objects.length;
    find("#learning").classList.toggle("has-photos", checked > 0);
    find("#learning-message").className = TONES[status];
    setText(find("#learning-message"), message ? sentence(message) : invitation);
    showText(find("#learning-detail"), detail);
    Object.assign(find("#learning-progress"), { hidden: !isRunning, value: value ?? 0 });
    if (value === null) find("#learning-progress").removeAttribute("value");
    Object.assign(learn, { hidden: isRunning, disabled: !checked || outbox.entries.length > 0 });
    setText(find("#learn-label"), checked ? `Learn from ${several(checked, "photo")}` : "Learn");
    find("#stop-learning").hidden = !isRunning;
    report.hidden = !hasReport || isRunning;
    if (wasRunning && !isRunning && message) notify(sentence(message), { isBad: status === "failed", seconds: 8 });
    wasRunning = isRunning;
  }
  session.onChange(render);
  outbox.onChange(render);
}
