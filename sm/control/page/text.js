"use strict";
// Words and elements. Hosts choose their own names, so nothing from the daemon is treated as markup.

const $ = selector => document.querySelector(selector);
const count = (n, one, many = one + "s") => `${n.toLocaleString("en")} ${n === 1 ? one : many}`;
const portName = end => !end ? "" : end.port ? `${end.node} port ${end.port}` : end.node;
const localTime = time => new Date(time).toLocaleString("sv");
const percent = value => value === null ? "" : `${Math.round(value)}%`;

function duration(seconds) {
	const [unit, size] = [["d", 86400], ["h", 3600], ["min", 60], ["s", 1]]
		.find(([, size]) => seconds >= Math.min(2 * size, size * size)) ?? ["ms", 0.001];
	return seconds < 0.001 ? "under 1 ms" : `${Math.round(seconds / size)} ${unit}`;
}

function html(tag, className, ...children) {
	const element = Object.assign(document.createElement(tag), { className });
	element.append(...children);
	return element;
}

// A cell is text, or { pill: word }, or { text, onclick } for a button.
function cellOf(content) {
	if (content?.pill)
		return html("td", "", html("span", `pill ${content.pill}`, content.pill));
	if (content?.onclick)
		return html("td", "", Object.assign(html("button", "link", content.text), { onclick: content.onclick }));
	return html("td", "", content ?? "");
}

// Children that have not changed stay in place, so that text in them stays selected.
function fill(parent, items, make) {
	const keys = items.map(item => JSON.stringify(item)), wanted = new Set(keys);

	for (const child of [...parent.children])
		if (!wanted.has(child.key))
			child.remove();
	keys.forEach((key, i) => {
		if (parent.children[i]?.key !== key)
			parent.insertBefore(Object.assign(make(items[i]), { key }), parent.children[i] ?? null);
	});
	while (parent.children.length > keys.length)
		parent.lastChild.remove();
}

function fillTable(section, rows) {
	$(section).hidden = !rows.length;
	fill($(`${section} tbody`), rows, cells => html("tr", "", ...cells.map(cellOf)));
}

function setText(selector, text) {
	if ($(selector).textContent !== text)
		$(selector).textContent = text;
}

// A daemon that is stopped still accepts connections, so each request has a deadline.
async function get(route, patience = 8000) {
	const reply = await fetch(`api/${route}`, { signal: AbortSignal.timeout(patience) });
	const body = await reply.json().catch(() => ({}));
	if (!reply.ok)
		throw Object.assign(new Error(body.error ?? `status ${reply.status}`), { isRefusal: true });
	return body;
}
