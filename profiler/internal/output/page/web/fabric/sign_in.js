import { caution, code, el, intro } from "../components/dom.js";
import { hasToken, useToken } from "./api.js";

/** Takes the token of an address that ends in #token=T, and wipes it from there. */
export function takeToken() {
  if (!location.hash.startsWith("#token=")) return;
  useToken(new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token") ?? "");
  history.replaceState(null, "", "#/");
}

/**
 * @param {() => void} entered
 * @returns {import("./frame.js").Page}
 */
export function signIn(entered) {
  const field = el("input", { type: "password", required: "", autocomplete: "current-password", size: "40" });
  const account = el("input", { autocomplete: "username", value: "commlens", hidden: "" }); // for password managers
  const form = el(
    "form",
    { class: "controls" },
    account,
    el("label", {}, "Token", field),
    el("button", { class: "button" }, "Open"),
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    useToken(field.value);
    entered();
  });
  setTimeout(() => field.focus());
  return {
    title: "This server needs its token",
    cards: [
      [
        "sign-in",
        "Sign in",
        intro(
          "Enter the token that ",
          code("commlens fabric serve"),
          " was started with. It is kept until this tab is closed.",
        ),
        form,
        hasToken() && caution("The server did not accept that token."),
      ],
    ],
  };
}
