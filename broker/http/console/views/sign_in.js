// sign_in.js: asks for a user and a password, when the broker wants them.
import { Failure, signIn } from "../lib/api.js";
import { closeDialog, dismissNotice } from "../lib/dialog.js";
import { h, redraw } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { code, field, note, submitting } from "../lib/widgets.js";

let refusal = "";

/** @param {Record<string, string>} values */
async function attempt({ user, password }) {
  refusal = "";
  try {
    await signIn(user.trim(), password);
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    refusal = error.status === 401 ? "The user or the password is wrong." : sentence(error.message);
  }
  redraw();
}

/** @param {HTMLFormElement} form */
function begin(form) {
  closeDialog();
  dismissNotice();
  form.querySelector("input")?.focus();
}

export function signInView() {
  const form = h(
    "form.card",
    { onsubmit: submitting(attempt), onshown: begin },
    h("img", { src: "console/icon.svg", alt: "" }),
    h("h1", {}, "Sign in to DueMQ"),
    field("User", "user", { required: true, autocomplete: "username" }),
    field("Password", "password", {
      required: true,
      type: "password",
      autocomplete: "current-password",
    }),
    h("div", { role: "alert" }, refusal && note("bad", refusal)),
    h("button.primary", {}, "Sign in"),
    h(
      "p.faint",
      {},
      "Give an accessKey and its secretKey from the users file, or the user ",
      code("duemq"),
      " and the text of the broker's secret file.",
    ),
  );
  return h("main.sign-in", {}, form);
}
