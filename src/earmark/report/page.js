for (const figure of document.querySelectorAll("figure")) {
  const audio = figure.querySelector("audio"), track = figure.querySelector(".track"), head = track.firstChild;
  const follow = () => {
    head.style.display = audio.ended ? "none" : "block";
    head.style.left = `${100 * audio.currentTime / audio.duration}%`;
    if (!audio.paused) requestAnimationFrame(follow);
  };
  audio.onplay = () => {
    for (const other of document.querySelectorAll("audio")) if (other !== audio) other.pause();
    follow();
  };
  track.onclick = event => {
    const box = track.getBoundingClientRect();
    audio.currentTime = (audio.duration || 0) * (event.clientX - box.left) / box.width;
    audio.play();
  };
}

let column = 0;
for (const heading of document.querySelectorAll(".sortable thead th")) {
  const own = column, body = heading.closest("table").tBodies[0];
  let sign = -1;
  column += heading.colSpan;
  heading.onclick = () => {
    sign = -sign;
    const text = row => row.cells[own].textContent, value = row => parseFloat(text(row)) || 0;
    body.append(...[...body.rows].sort((a, b) => sign * (own ? value(a) - value(b) : text(a).localeCompare(text(b)))));
  };
}
