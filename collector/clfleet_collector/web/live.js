// Redraws the list of jobs, and leaves open what the reader has opened.
async function redraw() {
  const answer = document.hidden ? null : await fetch(location.href).catch(() => null);
  if (answer?.ok) {
    const fresh = new DOMParser().parseFromString(await answer.text(), "text/html");
    for (const old of document.querySelectorAll("#jobs details")) {
      fresh.getElementById(old.id)?.toggleAttribute("open", old.open);
    }
    document.getElementById("jobs").replaceWith(fresh.getElementById("jobs"));
  }
  setTimeout(redraw, 2000);
}
setTimeout(redraw, 2000);
