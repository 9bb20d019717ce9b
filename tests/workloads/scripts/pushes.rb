# Spins in generated x86-64 code that has pushed three registers, as YJIT's does. The middle one lies
# where a return address could, and points to data that follows the bytes of a call.
require "fiddle"

def c_function(name, count)
  Fiddle::Function.new(Fiddle::Handle::DEFAULT[name], [Fiddle::TYPE_VOIDP] * count, Fiddle::TYPE_VOIDP)
end

READ_WRITE_EXECUTE = 7
PRIVATE_ANONYMOUS = 0x22

data = Fiddle::Pointer.malloc(16)
data[3, 5] = "\xe8\0\0\0\0".b # call
code = c_function("mmap", 6).call(0, 4096, READ_WRITE_EXECUTE, PRIVATE_ANONYMOUS, -1, 0)
code[0, 15] = ["48b8", data.to_i + 8, "535053", "ebfe"].pack("H*Q<H*H*") # mov rax; push rbx, rax, rbx; jmp to itself
c_function("rb_define_global_function", 3).call("generated", code, 0)

$stdout.syswrite("running\n")
generated
