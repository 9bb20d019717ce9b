// go:build cgo

void backInGo(void);

void in_c(void)
{
	for (int i = 0; i < 500000; i++)
		__asm__ volatile("");
	backInGo();
	__asm__ volatile(""); /* no tail call */
}
