export const pretrainKAdapter = async (options: object): Promise<object> => options;
