// The chart of the interval's width by the number of answers. It is centred on zero, so that it
// shows nothing of the estimate.

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [320, 110, 34, 14, 8, 20];

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  made.append(...children);
  return made;
}

export function funnel(margins) {
  const widest = Math.ceil(Math.max(0.05, ...margins.map(({ margin }) => margin)) * 20) / 20;
  const most = Math.max(50, margins.at(-1).answers);
  const x = (answers) => LEFT + ((WIDTH - LEFT - RIGHT) * answers) / most;
  const y = (margin) => TOP + ((HEIGHT - TOP - BOTTOM) * (1 - margin / widest)) / 2;
  const edge = (sign) => margins.map(({ answers, margin }) => `${x(answers)},${y(sign * margin)}`);
  const label = (text, at, height, anchor) => shape("text", { x: at, y: height + 4, "text-anchor": anchor }, text);
  const points = Math.round(100 * widest);
  return shape(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, class: "funnel", role: "img", "aria-label": "The interval's width by the number of answers" },
    shape("line", { x1: LEFT, x2: WIDTH - RIGHT, y1: y(0), y2: y(0) }),
    shape("polygon", { points: [...edge(1), ...edge(-1).reverse()].join(" ") }),
    label(`+${points}`, LEFT - 6, y(widest), "end"),
    label(`−${points}`, LEFT - 6, y(-widest), "end"),
    label("0", LEFT, HEIGHT - 8, "middle"),
    label(`${most.toLocaleString("en")} answers`, WIDTH - RIGHT, HEIGHT - 8, "end"),
  );
}
