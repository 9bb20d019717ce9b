// Keeps about 80 MB of Buffers a second, beside objects that are soon collected.
const uploads = [];

function keepUpload() {
	uploads.push(Buffer.alloc(1 << 20, uploads.length % 255 || 1));
}

function renderPage() {
	return JSON.stringify(Array.from({ length: 5000 }, (_, id) => ({ id }))).length;
}

setInterval(() => {
	keepUpload();
	renderPage();
}, 10);
