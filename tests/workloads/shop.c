/* The native method of Shop.java, which calls back into Java. */
#include <jni.h>

static __attribute__((noinline)) void call_back(JNIEnv *env, jclass shop)
{
	(*env)->CallStaticVoidMethod(env, shop,
				     (*env)->GetStaticMethodID(env, shop, "fromC", "()V"));
}

JNIEXPORT void JNICALL Java_Shop_throughC(JNIEnv *env, jclass shop)
{
	call_back(env, shop);
}
